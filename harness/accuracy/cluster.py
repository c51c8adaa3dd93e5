"""Workers on a Dask cluster, as the machine that leads the read sees them."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

import distributed

from harness.accuracy import post
from harness.accuracy.dealer import Dealer, Task
from harness.accuracy.parts import Part
from harness.accuracy.post import Shipment
from harness.accuracy.reader import Job
from harness.errors import HarnessError
from harness.progress import Progress

_CONNECT_S = 20
_LOOK_S = 2.0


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
                    client.run(post.dismiss, cluster._run, on_error="ignore")

    def begin(self, job: Job, chunks: int) -> int:
        self._client.cancel(list(self._busy))
        self._busy, self._jobs = {}, self._jobs + 1
        # As the result of a task, the order reaches each machine once, and is made again if its holder dies.
        order = post.Order(self._run, self._jobs, self._shipment, job)
        self._order = self._client.submit(order, key=f"qec-harness-order-{self._run}-{self._jobs}")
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
        self._busy[self._client.submit(post.read, self._order, task, pure=False, priority=-task.start)] = task

    def finished(self) -> list[tuple[Task, list[Part]]]:
        with contextlib.suppress(TimeoutError):
            distributed.wait(list(self._busy), _LOOK_S, "FIRST_COMPLETED")
        return [(self._busy.pop(future), future.result()) for future in list(self._busy) if future.done()]
