"""A table as plain text cells, which the terminal, Markdown, HTML, LaTeX and CSV all render."""

import re
from dataclasses import dataclass

from harness.verdicts.results import Results


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, str]]
    """Each maps column names to cells."""
    note: str = ""
    file: str | None = None
    """The stem of its LaTeX and CSV files, if it is one for a paper."""

    @property
    def columns(self) -> list[str]:
        """Those with something in them."""
        names = dict.fromkeys(column for row in self.rows for column in row)
        return [name for name in names if any(row.get(name) for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        columns = self.columns
        return [[row.get(column, "") for column in columns] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it lines up on the right."""
        return [all(re.match(r"$|[-+\[]{0,2}\d", cell) for cell in column) for column in zip(*self.cells, strict=True)]


def place(results: Results, set_name: str, host: str = "") -> dict[str, str]:
    """The set and the host, where there is more than one to tell apart."""
    hosts = {run.host for run in results.timing_runs}
    return {"set": set_name if len(results.sets) > 1 else "", "host": host if len(hosts) > 1 else ""}
