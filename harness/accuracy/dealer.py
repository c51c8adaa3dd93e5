"""Dealing a set's chunks out as tasks, and getting them back in order, wherever the workers are."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.accuracy.parts import Part
    from harness.accuracy.reader import Job
    from harness.records.outcomes import ChunkResult

_START_S = 1.5
"""With less work than this left, another worker would not repay its start."""
_PARTS = 32
_AHEAD = 16
"""Finished tasks, for each worker, that may wait for a slow one before them."""
_LEAST_PATIENCE_S = 300.0
_PATIENCE = 20


@dataclass(frozen=True)
class Span:
    """Parts `start` to `stop` of a chunk that is cut into `parts`."""

    index: int
    start: int = 0
    stop: int = 1
    parts: int = 1


@dataclass(frozen=True)
class Task:
    start: int
    stop: int
    spans: list[Span]
    sent_at: float
    limit: float | None
    """The seconds after which its worker has hung."""


class Dealer(ABC):
    task_s = 0.1
    """How long a task should take."""

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout > 0:
            raise HarnessError(f"The timeout must be more than 0 seconds, not {timeout}.")
        self._timeout = timeout

    @abstractmethod
    def begin(self, job: Job, chunks: int) -> int:
        """Get ready for a job, dropping any tasks of the last. Returns how many workers it may come to have."""

    @abstractmethod
    def slots(self) -> int:
        """How many tasks may be under way now."""

    @abstractmethod
    def send(self, task: Task) -> None: ...

    @abstractmethod
    def finished(self) -> list[tuple[Task, list[Part]]]:
        """Wait a moment for tasks to end."""

    def grow(self, job: Job, most: int) -> None:  # noqa: B027 - a cluster grows by itself
        """There is work for up to this many more workers."""

    def read(
        self, job: Job, indices: Sequence[int], advance: Callable[[float], None] = lambda shots: None
    ) -> Iterator[ChunkResult]:
        """The results of these chunks, in the order given. The caller may stop early."""
        return (part.condensed().result for part in self.whole(job, indices, advance))

    def whole(self, job: Job, indices: Sequence[int], advance: Callable[[float], None]) -> Iterator[Part]:
        """Where there are few chunks they are cut into parts, so that a slow decoder keeps every worker busy."""
        workers = self.begin(job, len(indices))
        parts = _PARTS if len(indices) < _PARTS * workers and job.recipes else 1
        whole = None
        for span, part in self._spans(job, indices, parts):
            whole = part if whole is None or not span.start else whole.joined(part)
            advance(part.result.chunk.shots * (span.stop - span.start) / parts)
            if span.stop == parts:
                yield whole

    def _spans(self, job: Job, indices: Sequence[int], parts: int) -> Iterator[tuple[Span, Part]]:
        """Work is counted in parts. Each task gets as many as take about `task_s`, and fewer near the end."""
        total, size, longest, known = len(indices) * parts, 1, 0.0, False
        finished: dict[int, list[tuple[Span, Part]]] = {}
        sent = given = busy = 0
        while given < total:
            slots = self.slots()
            while busy < slots and sent < total and len(finished) < _AHEAD * slots:
                stop = sent + max(1, min(size, (total - sent) // slots))
                if parts > 1:  # a chunk that is finished must not wait for the next to be stored
                    stop = min(stop, (sent // parts + 1) * parts)
                spans = [
                    Span(indices[i], max(0, sent - i * parts), min(parts, stop - i * parts), parts)
                    for i in range(sent // parts, -(-stop // parts))
                ]
                learnt = max(_LEAST_PATIENCE_S, _PATIENCE * longest) if known else None
                self.send(Task(sent, stop, spans, time.monotonic(), self._timeout or learnt))
                sent, busy = stop, busy + 1
            if given in finished:
                done = finished.pop(given)
                given += sum(span.stop - span.start for span, _ in done)
                # Only a whole chunk that every decoder reads shows how long the slowest takes.
                known |= any(
                    span.stop == parts and len(part.result.outcomes) == len(job.recipes) for span, part in done
                )
                yield from done
                continue
            for task, results in self.finished():
                finished[task.start], busy = list(zip(task.spans, results, strict=True)), busy - 1
                took = time.monotonic() - task.sent_at
                each, longest = took / (task.stop - task.start), max(longest, took)
                size = min(4 * (task.stop - task.start), int(self.task_s / each))
                # The first task also builds the decoders, so it says nothing about the rest.
                if task.start >= slots and each * (total - sent) > _START_S:
                    self.grow(job, total - sent)
