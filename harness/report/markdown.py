"""Markdown reports, in which users' text stays text."""

import re
from collections.abc import Sequence

from harness.report import tables
from harness.report.figures.chart import Chart
from harness.report.tables.model import Table
from harness.verdicts.results import Results

LAYOUT = "<!-- qec-harness report, layout 2 -->"
"""Raise the number with any change to the text, so that an audit can tell an old report from a false one."""


def escape(text: str) -> str:
    """Marks that only work in pairs or at the start of a line are escaped only where they could."""
    flat = " ".join(text.split())
    return re.sub(r"[\\`*<>|~$&#@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|\](?=[(\[:])|^[-+=]", r"\\\g<0>", flat)


def table(found: Table, level: int = 2) -> list[str]:
    cells = [found.columns, *found.cells]
    head, *body = ["| " + " | ".join(map(escape, row)) + " |" for row in cells]
    lines = [f"{'#' * level} {escape(found.title)}", "", head, "|" + "---|" * len(found.columns), *body, ""]
    return lines + ([escape(found.note), ""] if found.note else [])


def report(results: Results, charts: Sequence[Chart] = ()) -> str:
    lines = [f"# {escape(results.title or results.name)}", "", escape(tables.status_line(results)), ""]
    for claim in results.claims:
        lines += [f"**{escape(claim.name)}: {claim.verdict}.** The claim: {escape(claim.statement)}.", ""]
        lines += [*(f"- {escape(reason)}" for reason in claim.reasons), ""]
    lines += [line for note in results.notes for line in (f"Note: {escape(note)}", "")]
    lines += [f"To check this from a clone: `{tables.audit_command(results)}`", ""]
    for title, found in tables.sections(results).items():
        lines += [f"## {title}", "", *(line for one in found for line in table(one, level=3))]
        lines += [
            line for c in charts if c.section == title for line in (f"![{escape(c.title)}](figures/{c.name}.svg)", "")
        ]
    return "\n".join([*lines, LAYOUT, ""])
