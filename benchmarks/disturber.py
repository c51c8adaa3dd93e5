"""A process on the timed core that is busy when it is told to be."""

import os
import random
import subprocess
import sys
import time


class Disturber:
    def __init__(self, core: int) -> None:
        command = [sys.executable, __file__, str(core)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, text=True, bufsize=1)
        self._random = random.Random(0)

    def strike(self, span: float, share: float = 0.1) -> None:
        """Be busy for a share of the next `span` seconds, starting at a random moment."""
        self._process.stdin.write(f"{self._random.uniform(0.05, 0.9 - share) * span} {share * span}\n")


if __name__ == "__main__":
    os.sched_setaffinity(0, {int(sys.argv[1])})
    for line in sys.stdin:
        delay, duration = map(float, line.split())
        time.sleep(delay)
        end = time.monotonic() + duration
        while time.monotonic() < end:
            pass
