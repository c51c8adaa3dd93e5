"""Spreading a set's chunks over worker processes, and getting them back in order."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import Self

from harness.accuracy.reader import Job, Reader
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError
from harness.records.outcomes import ChunkResult
from harness.workers.process import Code, Worker, available_cores, ready

_TASK_S = 0.1
_MOST_WORKERS = 1024


class Pool:
    """By default, a worker for each core. Workers start when there is work for them."""

    def __init__(self, code: Code, size: int | None = None) -> None:
        if size is not None and not 1 <= size <= _MOST_WORKERS:
            raise HarnessError(f"The number of workers must be from 1 to {_MOST_WORKERS}, not {size}.")
        self._code = code
        self._size = size or len(available_cores() or ()) or os.cpu_count() or 1
        self._workers: list[Worker] = []
        self._preparing: list[Worker] = []
        self._busy: dict[Worker, tuple[int, float]] = {}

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
        while len(self._workers) < min(self._size, most):
            self._workers.append(Worker(Reader, self._code))
        workers = self._workers[:most]
        for worker in workers:
            worker.send("load", job)
        for worker in workers:
            worker.receive()
        return workers

    def read(self, job: Job, indices: Sequence[int]) -> Iterator[ChunkResult]:
        """The results of these chunks, in the order given. The caller may stop early."""
        idle = self.load(job, len(indices))
        count, size = len(idle), 1
        finished: dict[int, list[ChunkResult]] = {}
        sent = given = 0
        while given < len(indices):
            while idle and sent < len(indices) and len(finished) < 4 * count:
                task = indices[sent : sent + max(1, min(size, (len(indices) - sent) // (2 * count)))]
                self._busy[worker := idle.pop()] = sent, time.monotonic()
                worker.send("read", task)
                sent += len(task)
            if given in finished:
                results = finished.pop(given)
                given += len(results)
                yield from results
                continue
            for worker in ready(list(self._busy)):
                results = worker.receive()
                position, started = self._busy.pop(worker)
                finished[position] = results
                size = min(4 * len(results), int(_TASK_S * len(results) / (time.monotonic() - started)))
                idle.append(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()
