"""Tables as CSV, in which numbers are numbers and users' text stays text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from harness.report.tables.model import Table

_NUMBER = r"-?\d{1,3}(,\d{3})*(\.\d+)?(e[-+]?\d+)?"


def inert(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if re.fullmatch(_NUMBER + "%?", cell):
        return cell.replace(",", "")
    return f"'{cell}" if re.match(r"\s*[-=+@]|[\t\r]", cell) else cell


def _columns(name: str, cells: Sequence[str]) -> Iterator[list[str]]:
    """An interval is two columns, and a unit that every cell has goes into the heading."""
    intervals = [re.fullmatch(r"\[(\S+), (\S+)\]|", cell) for cell in cells]
    if all(intervals):
        for group, end in enumerate(("low", "high"), start=1):
            yield from _columns(f"{name}: {end}", [(found and found[group]) or "" for found in intervals])
    elif all(re.fullmatch(rf"({_NUMBER}%)?", cell) for cell in cells):
        yield [f"{name}, %", *(cell.removesuffix("%") for cell in cells)]
    else:
        factors = all(re.fullmatch(rf"({_NUMBER}x)?", cell) for cell in cells)
        yield [name, *(cell.removesuffix("x" * factors) for cell in cells)]


def table(found: Table) -> str:
    text = io.StringIO()
    columns = [new for name, *cells in zip(found.columns, *found.cells, strict=True) for new in _columns(name, cells)]
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in zip(*columns, strict=True))
    return text.getvalue()
