"""The command line: parse, call, print."""

import atexit
import gc
import signal
import sys

from harness.errors import BAD_INPUT, HarnessError


def main() -> None:
    gc.set_threshold(200_000)  # collecting during the imports takes a fifth of the start-up
    from harness.cli import study, tools  # noqa: F401 - they add their commands
    from harness.cli.app import app

    atexit.register(gc.freeze)  # nothing is worth collecting on the way out
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that workers are stopped
    try:
        app(prog_name="qec-harness")
    except HarnessError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(
            f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}.",
            file=sys.stderr,
        )
        sys.exit(BAD_INPUT)
    except Exception:  # Python's own status for a crash, 1, would read as a failed claim
        sys.excepthook(*sys.exc_info())
        sys.exit(BAD_INPUT)
