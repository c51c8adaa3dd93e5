"""Tables as CSV, in which numbers are numbers and users' text stays text."""

import csv
import io
import re

from harness.report.tables.model import Table


def inert(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if re.fullmatch(r"-?\d{1,3}(,\d{3})*(\.\d+)?(e[-+]?\d+)?%?", cell):
        return cell.replace(",", "")
    return f"'{cell}" if re.match(r"\s*[-=+@]|[\t\r]", cell) else cell


def table(found: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(inert, row) for row in [found.columns, *found.cells]])
    return text.getvalue()
