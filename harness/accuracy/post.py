"""What runs on a cluster's machines: an ordinary worker process for each Dask thread, from files sent to it."""

import contextlib
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import distributed

from harness.accuracy.dealer import Task
from harness.accuracy.parts import Part
from harness.accuracy.reader import Job, Reader
from harness.errors import HarnessError
from harness.registration.plan_decoders import DecoderSpec
from harness.workers import staging, versions
from harness.workers.process import Worker, ready

_ABANDONED_S = 600.0


@dataclass(frozen=True)
class Shipment:
    """All that a machine needs to run the frozen decoders."""

    files: Mapping[str, bytes]
    import_paths: list[str]
    specs: list[DecoderSpec]
    libraries: dict[str, str]
    harness: str
    """The `versions.own_code` of the machine that leads the read."""


@dataclass(frozen=True)
class Order:
    run: str
    number: int
    shipment: Shipment
    job: Job

    def __call__(self) -> "Order":
        """Dask would look inside an argument for more tasks. It leaves a callable alone."""
        return self


class _Post:
    """One run's copy of the files on this machine, and its worker processes."""

    def __init__(self, shipment: Shipment) -> None:
        apart = list(versions.differences(shipment.libraries))
        if versions.own_code() != shipment.harness:
            apart.append("qec-harness: its code is not that of the machine that leads the read")
        if apart:
            address = distributed.get_worker().address
            raise HarnessError("\n  ".join([f"The cluster's worker {address} differs from the freeze:", *apart]))
        self.stack = contextlib.ExitStack()
        self.code = self.stack.enter_context(
            staging.staged(shipment.files, shipment.import_paths, shipment.specs, Path())
        )
        self.workers: dict[int, tuple[Worker, int]] = {}
        """By thread, each with the number of the order that it has."""
        self.busy, self.used = 0, time.monotonic()


_posts: dict[str, _Post] = {}
_lock = threading.RLock()


def read(order: Order, task: Task) -> list[Part]:
    with _lock:
        if order.run not in _posts:
            _posts[order.run] = _Post(order.shipment)
            threading.Thread(target=_dismiss_if_abandoned, args=[order.run], daemon=True).start()
        post, thread = _posts[order.run], threading.get_ident()
        worker, number = post.workers.get(thread) or (post.stack.enter_context(Worker(Reader, post.code)), 0)
        post.workers[thread], post.busy = (worker, order.number), post.busy + 1
    try:
        if number != order.number:
            worker.call("load", order.job)
        worker.send("read", task.spans)
        while not ready([worker], 1.0):
            worker.require_not_hung(task.limit)
        parts: list[Part] = worker.receive()
        return parts
    finally:
        with _lock:
            post.busy, post.used = post.busy - 1, time.monotonic()


def dismiss(run: str) -> None:
    with _lock:
        if post := _posts.pop(run, None):
            post.stack.close()


def _dismiss_if_abandoned(run: str) -> None:
    """A leader that is killed cannot dismiss its workers."""
    while post := _posts.get(run):
        time.sleep(_ABANDONED_S / 100)
        with _lock:
            if not post.busy and time.monotonic() > post.used + _ABANDONED_S:
                dismiss(run)
