"""Progress and questions, on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from harness.progress import Progress

_LOG_EVERY_S = 10


class Terminal(Progress):
    """A bar on a terminal, and a line now and then in a log."""

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    @contextmanager
    def task(self, title: str, total: float, unit: str, done: float = 0) -> Iterator[Callable[[float], None]]:
        if not sys.stderr.isatty():
            yield self._logger(title, total, unit, done)
            return
        from rich import progress
        from rich.console import Console

        columns = [
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn(f"{{task.completed:,.0f}} of {{task.total:,.0f}} {unit},"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
        ]
        with progress.Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=3600,
        ) as bar:
            task = bar.add_task(title, total=total, completed=int(done))
            yield lambda amount: bar.advance(task, amount)

    def _logger(self, title: str, total: float, unit: str, before: float) -> Callable[[float], None]:
        self.say(f"{title}: {before:,.0f} of {total:,.0f} {unit}")
        started = said = time.monotonic()
        done = before

        def advance(amount: float) -> None:
            nonlocal done, said
            done += amount
            if (now := time.monotonic()) > said + _LOG_EVERY_S and done > before:
                said, left = now, timedelta(seconds=round((total - done) * (now - started) / (done - before)))
                self.say(f"{title}: {done:,.0f} of {total:,.0f} {unit}, {left} left")

        return advance

    def confirm(self, question: str) -> bool:
        """No answer, as in a script, is a no."""
        print(f"{question}\nGo on? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")
