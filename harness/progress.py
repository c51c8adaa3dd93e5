"""How long steps tell their caller what is going on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Says nothing. The command line overrides both methods."""

    def say(self, message: str) -> None:
        """Pass on one line of news."""

    @contextmanager
    def task(self, title: str, total: float, unit: str, done: float = 0) -> Iterator[Callable[[float], None]]:
        """Follow a step of `total` units. The caller reports each amount that it finishes."""
        yield lambda amount: None


SILENT = Progress()
