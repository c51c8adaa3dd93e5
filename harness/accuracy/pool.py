"""Workers on this machine."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from harness.accuracy.dealer import Dealer, Task
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError
from harness.workers.process import Code, Note, Worker, available_cores, ready

if TYPE_CHECKING:
    from harness.accuracy.parts import Part
    from harness.accuracy.reader import Job

_MOST_WORKERS = 1024


def _reader(note: Note) -> object:
    """Imported in the worker alone, so that one can start before this process has its libraries."""
    from harness.accuracy.reader import Reader

    return Reader(note)


class Pool(Dealer):
    """By default, a worker for each core. Workers start when there is work for them."""

    def __init__(self, code: Code, size: int | None = None, timeout: float | None = None) -> None:
        super().__init__(timeout)
        if size is not None and not 1 <= size <= _MOST_WORKERS:
            raise HarnessError(f"The number of workers must be from 1 to {_MOST_WORKERS}, not {size}.")
        self._code = code
        self.size = size or len(available_cores() or ()) or os.cpu_count() or 1
        self._workers: list[Worker] = []
        self._preparing: list[Worker] = []
        self.idle: list[Worker] = []
        """Those that have the job, and no task."""
        self._busy: dict[Worker, Task] = {}

    def start(self, count: int, uses: Sequence[str]) -> None:
        """Start up to `count` workers ahead of their first job, which will use these decoders."""
        while len(self._workers) < min(self.size, count):
            self._workers.append(Worker(_reader, self._code))
            self._workers[-1].send("prepare", [use for use in uses if use in PRESETS])
            self._preparing.append(self._workers[-1])

    def begin(self, job: "Job", chunks: int) -> int:
        for worker in self._busy:  # still on chunks that the last read did not wait for
            worker.close()
            self._workers.remove(worker)
        self.idle, self._busy = [], {}
        while self._preparing:
            self._preparing.pop().receive()
        self.grow(job, chunks)
        return self.size

    def grow(self, job: "Job", most: int) -> None:
        added = slice(self.slots(), min(self.size, self.slots() + most))
        while len(self._workers) < added.stop:
            self._workers.append(Worker(_reader, self._code))
        for worker in self._workers[added]:
            worker.send("load", job)
        for worker in self._workers[added]:
            worker.receive()
        self.idle += self._workers[added]

    def slots(self) -> int:
        return len(self.idle) + len(self._busy)

    def send(self, task: Task) -> None:
        self._busy[worker := self.idle.pop()] = task
        worker.send("read", task.spans)

    def finished(self) -> list[tuple[Task, list["Part"]]]:
        done = []
        for worker in ready(list(self._busy), 1.0):
            results = worker.receive()
            done.append((self._busy.pop(worker), results))
            self.idle.append(worker)
        for worker, task in self._busy.items():
            worker.require_not_hung(task.limit)
        return done

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()
