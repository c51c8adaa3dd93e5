"""Workers on a Dask cluster. Each of its threads runs an ordinary worker process, from files that are sent to it."""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import distributed

from harness.accuracy.dealer import Dealer, Task
from harness.accuracy.parts import Part
from harness.accuracy.reader import Job, Reader
from harness.errors import HarnessError
from harness.progress import Progress
from harness.registration.plan_decoders import DecoderSpec
from harness.workers import staging, versions
from harness.workers.process import Worker, ready

_CONNECT_S = 20
_LOOK_S = 2.0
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
class _Order:
    run: str
    number: int
    shipment: Shipment
    job: Job


class Cluster(Dealer):
    task_s = 1.0

    def __init__(
        self, client: distributed.Client, shipment: Shipment, timeout: float | None, progress: Progress
    ) -> None:
        super().__init__(timeout)
        self._client, self._shipment, self._progress = client, shipment, progress
        self._run, self._jobs = secrets.token_hex(8), 0
        self._busy: dict[distributed.Future[list[Part]], Task] = {}
        self._threads, self._looked = -1, 0.0

    @classmethod
    @contextlib.contextmanager
    def connect(
        cls, address: str, shipment: Shipment, timeout: float | None, progress: Progress
    ) -> Iterator["Cluster"]:
        """`address` is the scheduler's, or the file that it writes with --scheduler-file."""
        where = {"scheduler_file" if Path(address).is_file() else "address": address}
        try:
            client = distributed.Client(timeout=_CONNECT_S, **where)
        except (OSError, ValueError) as error:
            raise HarnessError(f"--cluster: no Dask scheduler answers at {address} ({error}).") from None
        with client:
            cluster = cls(client, shipment, timeout, progress)
            try:
                yield cluster
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise HarnessError(f"The cluster lost a task: {error}. The same command resumes.") from None
            finally:
                with contextlib.suppress(Exception):  # if the scheduler is gone, the workers tidy up by themselves
                    client.cancel(list(cluster._busy))
                    client.run(_dismiss, cluster._run, on_error="ignore")

    def begin(self, job: Job, chunks: int) -> int:
        self._client.cancel(list(self._busy))
        self._busy, self._jobs = {}, self._jobs + 1
        # As the result of a task, the order reaches each machine once, and is made again if its holder dies.
        order = _Order(self._run, self._jobs, self._shipment, job)
        self._order = self._client.submit(_Sealed(order), key=f"qec-harness-order-{self._run}-{self._jobs}")
        return self.slots()

    def slots(self) -> int:
        """Two tasks for each thread, so that none waits for the network."""
        if time.monotonic() > self._looked + _LOOK_S:
            threads, self._looked = sum(self._client.nthreads().values()), time.monotonic()
            if threads != self._threads:
                self._progress.say(f"The cluster has {threads} threads." if threads else "Waiting for workers.")
            self._threads = threads
        return 2 * max(1, self._threads)

    def send(self, task: Task) -> None:
        self._busy[self._client.submit(_read, self._order, task, pure=False, priority=-task.start)] = task

    def finished(self) -> list[tuple[Task, list[Part]]]:
        with contextlib.suppress(TimeoutError):
            distributed.wait(list(self._busy), _LOOK_S, "FIRST_COMPLETED")
        return [(self._busy.pop(future), future.result()) for future in list(self._busy) if future.done()]


@dataclass(frozen=True)
class _Sealed:
    """Dask would look inside an argument for more tasks. It leaves a callable alone."""

    order: _Order

    def __call__(self) -> _Order:
        return self.order


class _Post:
    """One thread's worker process, with its copy of the files."""

    def __init__(self, order: _Order) -> None:
        shipment, self.number, self.used = order.shipment, 0, time.monotonic()
        apart = list(versions.differences(shipment.libraries))
        apart += ["qec-harness: its code is not that of the machine that leads the read"] * (
            versions.own_code() != shipment.harness
        )
        if apart:
            raise HarnessError(
                f"The cluster's worker {distributed.get_worker().address} differs from the freeze:\n  "
                + "\n  ".join(apart)
            )
        with contextlib.ExitStack() as stack:
            code = stack.enter_context(staging.staged(shipment.files, shipment.import_paths, shipment.specs, Path()))
            self.worker = stack.enter_context(Worker(Reader, code))
            self.close = stack.pop_all().close


_posts: dict[tuple[str, int], _Post] = {}


def _read(order: _Order, task: Task) -> list[Part]:
    if (key := (order.run, threading.get_ident())) not in _posts:
        _posts[key] = _Post(order)
        threading.Thread(target=_dismiss_if_abandoned, args=key, daemon=True).start()
    post = _posts[key]
    if post.number != order.number:
        post.worker.call("load", order.job)
        post.number = order.number
    post.worker.send("read", task.spans)
    while not ready([post.worker], 1.0):
        post.used = time.monotonic()
        post.worker.require_not_hung(task.limit)
    post.used = time.monotonic()
    parts: list[Part] = post.worker.receive()
    return parts


def _dismiss(run: str, thread: int | None = None) -> None:
    for key in [key for key in _posts if key[0] == run and thread in (None, key[1])]:
        _posts.pop(key).close()


def _dismiss_if_abandoned(run: str, thread: int) -> None:
    """A leader that is killed cannot dismiss its workers."""
    while (post := _posts.get((run, thread))) and time.monotonic() < post.used + _ABANDONED_S:
        time.sleep(_LOOK_S)
    _dismiss(run, thread)
