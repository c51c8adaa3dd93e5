"""Self-contained pages: a registration's report, and the study's index."""

import base64
import functools
import re
from collections.abc import Mapping, Sequence

import jinja2

from harness.registration.status import LIMITS, MEANINGS
from harness.report import tables
from harness.report.figures.chart import Chart
from harness.report.tables.model import Table
from harness.verdicts.results import Results
from harness.verdicts.roster import Entry

_FIGURE = re.compile(r'(?<=src="data:image/svg\+xml;base64,)[A-Za-z0-9+/=]*')


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("harness.report")
    return jinja2.Environment(
        loader=loader,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )


def report(results: Results, charts: Sequence[Chart], drawings: Mapping[str, bytes]) -> str:
    """A chart without its SVG in `drawings` gets an empty place. As an image, a figure cannot reach out of it."""
    inline = {chart.name: base64.b64encode(drawings.get(chart.name, b"")).decode() for chart in charts}
    words = {
        "command": tables.audit_command(results),
        "shows": MEANINGS[results.status],
        "limit": LIMITS[results.status],
    }
    return (
        _templates()
        .get_template("report.html")
        .render(r=results, sections=tables.sections(results), charts=charts, inline=inline, **words)
    )


def index(entries: Sequence[Entry], listing: Table) -> str:
    return _templates().get_template("index.html").render(entries=entries, listing=listing, meanings=MEANINGS)


def without_figures(page: str) -> str:
    return _FIGURE.sub("", page)
