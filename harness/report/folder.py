"""The files of a registration's report, and of the study's index. The same results always give the same bytes."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness.report import benchmark, figures, html, latex, markdown, sinter, spreadsheet, tables
from harness.report.tables import provenance
from harness.verdicts.results import Results
from harness.verdicts.roster import Entry

_OURS = [
    "results.json",
    "report.md",
    "report.html",
    "benchmark.json",
    "sinter.csv",
    "tables/*.tex",
    "tables/*.csv",
    "figures/*.svg",
    "figures/*.pdf",
]


def present(folder: Path) -> list[str]:
    """The files in a report's folder that have the names of ours."""
    return [path.relative_to(folder).as_posix() for pattern in _OURS for path in sorted(folder.glob(pattern))]


def contents(results: Results, formats: Sequence[str] = ("svg", "pdf")) -> dict[str, bytes]:
    """Each file by its path in the folder, with figures in these formats."""
    charts, drawn = figures.charts(results), dict[str, dict[str, bytes]]()
    if formats and charts:
        from harness.report.figures.drawing import draw  # matplotlib is slow to import

        drawn = {chart.name: draw(chart, formats) for chart in charts}
    texts = {
        "results.json": results.model_dump_json(indent=1) + "\n",
        "report.md": markdown.report(results, charts),
        "report.html": html.report(results, charts, {name: own["svg"] for name, own in drawn.items()}),
        "sinter.csv": sinter.export(results),
    }
    if results.times:
        texts["benchmark.json"] = json.dumps(benchmark.export(results), indent=1) + "\n"
    for table in (table for section in tables.sections(results).values() for table in section if table.file):
        texts[f"tables/{table.file}.tex"] = latex.table(table, f"{results.name}-{table.file}")
        texts[f"tables/{table.file}.csv"] = spreadsheet.table(table)
    pictures = {f"figures/{name}.{kind}": data for name, own in drawn.items() for kind, data in own.items()}
    return {path: text.encode() for path, text in texts.items()} | pictures


def index(entries: Sequence[Entry]) -> dict[str, str]:
    listing = provenance.registrations(list(entries))
    return {
        "index.md": "\n".join(markdown.table(listing, level=1)),
        "index.html": html.index(entries, listing),
        "index.tex": latex.table(listing, "registrations"),
        "index.csv": spreadsheet.table(listing),
    }
