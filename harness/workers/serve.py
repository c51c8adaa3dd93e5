"""A worker's main program. It is run as a script, and pins itself before it imports any library."""

import fcntl
import gc
import mmap
import os
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path


def _end_with(lifeline: int) -> None:
    """When the harness's end of this pipe closes, however it died, the kernel kills this whole process group."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main(channel: str, board: str, lifeline: str, core: str) -> None:
    if core:
        os.sched_setaffinity(0, {int(core)})
    if sys.platform == "linux":
        _end_with(int(lifeline))
    for descriptor in (channel, board):
        os.set_inheritable(int(descriptor), False)
    gc.set_threshold(200_000)  # collecting during the imports takes a fifth of the start-up
    sys.path.append(str(Path(__file__).parents[2]))
    from harness.errors import HarnessError

    connection, notes = Connection(int(channel)), mmap.mmap(int(board), 0)

    def note(text: str) -> None:
        notes[:] = text.encode()[: len(notes)].ljust(len(notes))

    try:
        kind, paths = connection.recv()
        actor = kind(note)
        sys.path[:0] = paths
        while True:
            method, arguments = connection.recv()
            try:
                connection.send((getattr(actor, method)(*arguments), None))
            except HarnessError as error:
                connection.send((None, str(error)))
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
