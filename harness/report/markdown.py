"""Markdown reports, in which users' text stays text."""

import re

from harness.report import tables
from harness.report.tables import Table
from harness.verdicts.results import Results

LAYOUT = "<!-- qec-harness report, layout 1 -->"
"""Raise the number with any change to the text, so that an audit can tell an old report from a false one."""


def escape(text: str) -> str:
    """Marks that only work in pairs or at the start of a line are escaped only where they could."""
    flat = " ".join(text.split())
    return re.sub(r"[\\`*<>|~$&#@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|\](?=[(\[:])|^[-+=]", r"\\\g<0>", flat)


def table(found: Table, level: int = 2) -> list[str]:
    cells = [found.columns, *([row.get(column, "") for column in found.columns] for row in found.rows)]
    head, *body = ["| " + " | ".join(map(escape, row)) + " |" for row in cells]
    lines = [f"{'#' * level} {escape(found.title)}", "", head, "|" + "---|" * len(found.columns), *body, ""]
    return lines + ([escape(found.note), ""] if found.note else [])


def report(results: Results) -> str:
    lines = [f"# {escape(results.title or results.name)}", "", escape(tables.status_line(results)), ""]
    for claim in results.claims:
        lines += [f"**{escape(claim.name)}: {claim.verdict}.** The claim: {escape(claim.statement)}.", ""]
        lines += [*(f"- {escape(reason)}" for reason in claim.reasons), ""]
    lines += [line for note in results.notes for line in (f"Note: {escape(note)}", "")]
    lines += [f"To check this from a clone: `qec-harness audit {results.name}`", ""]
    for found in tables.summary(results) + tables.details(results):
        lines += table(found)
    return "\n".join([*lines, LAYOUT, ""])
