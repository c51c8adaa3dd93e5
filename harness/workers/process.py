"""A fresh Python process that holds one object, whose methods the harness calls."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any, Self

from harness.errors import DecoderError, HarnessError
from harness.files import study_root

Note = Callable[[str], None]
"""How a worker says what it is about to do, so that its death can be explained."""

_NOTE_BYTES = 256
_POLL_S = 0.5
IDLE_S = 300.0
_PYTHON_VARIABLES = {"PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0"}  # so that sets iterate alike in every worker
_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass(frozen=True)
class Code:
    """Where a worker runs, and where it looks for decoders besides the installed packages."""

    root: Path | None = None
    paths: tuple[str, ...] = ()

    @classmethod
    def around_here(cls) -> "Code":
        """The study around the working directory, if there is one, and whatever this process can import."""
        root = study_root(Path()) or Path.cwd()
        return cls(root, tuple(dict.fromkeys([str(Path.cwd()), str(root), *filter(None, sys.path)])))


def available_cores() -> list[int] | None:
    """The cores that this process inherited, or None where the system has no affinity."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


class Worker:
    """`actor` is built in the new process from a `Note`. Its libraries get one thread each."""

    def __init__(
        self,
        actor: Callable[[Note], object],
        code: Code,
        core: int | None = None,
        env: dict[str, str] | None = None,
    ) -> None:
        self.connection, theirs = Pipe()
        self._board = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed with the worker
        self._board.write(b"starting".ljust(_NOTE_BYTES))
        watched, self._lifeline = Pipe(duplex=False)
        descriptors = theirs.fileno(), self._board.fileno(), watched.fileno()
        script = Path(__file__).with_name("serve.py")
        with theirs, watched:
            self._process = subprocess.Popen(
                [sys.executable, "-P", script, *map(str, descriptors), "" if core is None else str(core)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a decoder prints must not mix with JSON on stdout
                cwd=code.root,
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, "1") | _PYTHON_VARIABLES | (env or {}),
                pass_fds=descriptors,
                process_group=0,
            )
        self.pid = self._process.pid
        self.connection.send((actor, list(code.paths)))

    def send(self, method: str, *arguments: object) -> None:
        self._sent = self._looked = time.monotonic()
        self._cpu = -1.0
        with contextlib.suppress(ConnectionError):  # `receive` explains a death
            self.connection.send((method, arguments))

    def receive(self, timeout: float | None = None) -> Any:
        if not ready([self], timeout):
            raise HarnessError(f"A worker hung for {timeout:g} s while {self._doing()}.")
        try:
            if not self.connection.poll():
                raise EOFError
            result, error = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            cause = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            raise HarnessError(f"A worker {cause} while {self._doing()}.") from None
        if error is not None:
            raise DecoderError(error)
        return result

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        self.send(method, *arguments)
        return self.receive(timeout)

    def require_not_hung(self, limit: float | None) -> None:
        """It has hung if its call has lasted `limit` seconds, or without a limit, if it has long used no CPU."""
        now, idle = time.monotonic(), False
        if limit is None and now > self._looked + IDLE_S / 2:
            before, self._cpu, self._looked = self._cpu, self._cpu_seconds(), now
            idle = before >= 0 and abs(self._cpu - before) < IDLE_S / 1000
        if (idle or (limit is not None and now > self._sent + limit)) and not self.connection.poll():
            raise HarnessError(
                f"A worker hung for {now - self._sent:.0f} s while {self._doing()}. If it is "
                "only slow, give a longer --timeout."
            )

    def _cpu_seconds(self) -> float:
        import psutil  # few runs get here

        total = 0.0
        with contextlib.suppress(psutil.Error):
            for member in [process := psutil.Process(self.pid), *process.children(recursive=True)]:
                total += sum(member.cpu_times()[:4])
        return total

    def _doing(self) -> str:
        return os.pread(self._board.fileno(), _NOTE_BYTES, 0).decode(errors="replace").strip()

    def dead(self) -> bool:
        return self._process.poll() is not None

    def signal(self, number: int) -> None:
        """Signal the worker and every process that its decoder started."""
        if not self.connection.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self.connection.close()
        self._lifeline.close()
        self._board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def ready(workers: Sequence[Worker], timeout: float | None = None) -> list[Worker]:
    """The workers that have answered or died. Empty only after `timeout` seconds.

    A closed pipe alone would miss a death, since a decoder's forked children hold the pipe open.
    """
    deadline = time.monotonic() + (timeout or float("inf"))
    while (left := deadline - time.monotonic()) > 0:
        answered = wait([worker.connection for worker in workers], min(left, _POLL_S))
        if found := [w for w in workers if w.connection in answered or (not answered and w.dead())]:
            return found
    return []
