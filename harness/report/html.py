"""Self-contained pages: a registration's report, and the study's index."""

import functools
import re
from collections.abc import Mapping, Sequence

import jinja2
from markupsafe import Markup

from harness.registration.status import LIMITS, MEANINGS
from harness.report import tables
from harness.report.figures.chart import Chart
from harness.report.tables.model import Table
from harness.verdicts.results import Results
from harness.verdicts.roster import Entry

_FIGURE = re.compile(r"<svg .*?</svg>", re.DOTALL)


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


def report(results: Results, charts: Sequence[Chart], drawings: Mapping[str, str]) -> str:
    """A chart without its SVG in `drawings` gets an empty place."""
    inline = {chart.name: _inline(drawings.get(chart.name, "")) for chart in charts}
    words = {"shows": MEANINGS[results.status], "limit": LIMITS[results.status]}
    return (
        _templates()
        .get_template("report.html")
        .render(r=results, sections=tables.sections(results), charts=charts, inline=inline, **words)
    )


def index(entries: Sequence[Entry], listing: Table) -> str:
    return _templates().get_template("index.html").render(entries=entries, listing=listing, meanings=MEANINGS)


def without_figures(page: str) -> str:
    return _FIGURE.sub("", page)


def _inline(svg: str) -> Markup:
    """Black and white follow the page's theme, and nothing is left that two figures would share."""
    if not (found := _FIGURE.search(svg)):
        return Markup()
    bare = re.sub(r'<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id="[^"]*"', "", found[0], flags=re.DOTALL)
    themed = bare.replace(": #000000", ": currentColor").replace(": #ffffff", ": var(--paper)")
    return Markup(re.sub(r">\s+<", "><", themed))
