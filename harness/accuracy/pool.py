"""Spreading a set's chunks over worker processes, and getting them back in order."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from harness.accuracy.reader import Job, Reader, Span
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError
from harness.records.outcomes import ChunkResult
from harness.workers.process import Code, Worker, available_cores, ready

_TASK_S = 0.1
_START_S = 1.5
"""With less work than this left, another worker would not repay its start."""
_PARTS = 32
_AHEAD = 16
"""Finished tasks, for each worker, that may wait for a slow one before them."""
_MOST_WORKERS = 1024


@dataclass(frozen=True)
class _Task:
    start: int
    stop: int
    spans: list[Span]
    sent_at: float


class Pool:
    """By default, a worker for each core. Workers start when there is work for them."""

    def __init__(self, code: Code, size: int | None = None) -> None:
        if size is not None and not 1 <= size <= _MOST_WORKERS:
            raise HarnessError(f"The number of workers must be from 1 to {_MOST_WORKERS}, not {size}.")
        self._code = code
        self._size = size or len(available_cores() or ()) or os.cpu_count() or 1
        self._workers: list[Worker] = []
        self._preparing: list[Worker] = []
        self._busy: dict[Worker, _Task] = {}
        self._loaded = 0

    def start(self, count: int, uses: Sequence[str]) -> None:
        """Start up to `count` workers ahead of their first job, which will use these decoders."""
        while len(self._workers) < min(self._size, count):
            self._workers.append(Worker(Reader, self._code))
            self._workers[-1].send("prepare", [use for use in uses if use in PRESETS])
            self._preparing.append(self._workers[-1])

    def load(self, job: Job, most: int) -> list[Worker]:
        """Up to `most` workers, ready to read the job."""
        for worker in self._busy:  # still on chunks that the last read did not wait for
            worker.close()
            self._workers.remove(worker)
        self._busy.clear()
        while self._preparing:
            self._preparing.pop().receive()
        self._loaded = 0
        return self._add(job, min(self._size, most))

    def _add(self, job: Job, count: int) -> list[Worker]:
        start, self._loaded = self._loaded, self._loaded + count
        while len(self._workers) < self._loaded:
            self._workers.append(Worker(Reader, self._code))
        workers = self._workers[start : self._loaded]
        for worker in workers:
            worker.send("load", job)
        for worker in workers:
            worker.receive()
        return workers

    def read(
        self, job: Job, indices: Sequence[int], advance: Callable[[float], None] = lambda shots: None
    ) -> Iterator[ChunkResult]:
        """The results of these chunks, in the order given. The caller may stop early.

        Where there are few chunks they are cut into parts, so that a slow decoder keeps every worker busy.
        """
        parts = _PARTS if len(indices) < _PARTS * self._size and job.recipes else 1
        whole = None
        for span, result in self._spans(job, indices, parts):
            whole = result if whole is None or not span.start else whole.joined(result)
            advance(result.chunk.shots * (span.stop - span.start) / parts)
            if span.stop == parts:
                yield whole

    def _spans(self, job: Job, indices: Sequence[int], parts: int) -> Iterator[tuple[Span, ChunkResult]]:
        """Work is counted in parts. Each task gets as many as take about `_TASK_S`, and fewer near the end."""
        workers = self.load(job, len(indices))
        idle, total, size = list(workers), len(indices) * parts, 1
        finished: dict[int, list[tuple[Span, ChunkResult]]] = {}
        sent = given = 0
        while given < total:
            while idle and sent < total and len(finished) < _AHEAD * len(workers):
                stop = sent + max(1, min(size, (total - sent) // len(workers)))
                if parts > 1:  # a chunk that is finished must not wait for the next to be stored
                    stop = min(stop, (sent // parts + 1) * parts)
                spans = [
                    Span(indices[i], max(0, sent - i * parts), min(parts, stop - i * parts), parts)
                    for i in range(sent // parts, -(-stop // parts))
                ]
                self._busy[worker := idle.pop()] = _Task(sent, stop, spans, time.monotonic())
                worker.send("read", spans)
                sent = stop
            if given in finished:
                done = finished.pop(given)
                given += sum(span.stop - span.start for span, _ in done)
                yield from done
                continue
            for worker in ready(list(self._busy)):
                results, task = worker.receive(), self._busy.pop(worker)
                finished[task.start] = list(zip(task.spans, results, strict=True))
                each = (time.monotonic() - task.sent_at) / (task.stop - task.start)
                size = min(4 * (task.stop - task.start), int(_TASK_S / each))
                idle.append(worker)
                # The first task also builds the decoders, so it says nothing about the rest.
                if task.start >= len(workers) and each * (total - sent) > _START_S and len(workers) < self._size:
                    added = self._add(job, min(self._size - len(workers), total - sent))
                    workers, idle = workers + added, idle + added

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()
