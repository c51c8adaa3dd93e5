"""Charts as SVG and PDF. Each series has its own marker and dashes, so that no figure needs its colours."""

import functools
import io
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import matplotlib.style
from fontTools import subset
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

from harness.report.figures.chart import Axis, Chart, Series

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#B8860B", "#3FA3DD", "#8C6BB1"]
_MARKERS = "os^DXPh*"
_DASHES: list[Any] = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
_ARROW = [(0, -0.2), (0, -1), (-0.18, -0.7), (0, -1), (0.18, -0.7), (0, -1), (0, -0.2)]
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_GREY = "#888888"
_WIDTH, _PLOT, _LEFT, _BELOW, _EDGE, _ROW = 4.2, 2.2, 0.78, 0.48, 0.14, 0.17
"""Inches."""
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.unicode_minus": False,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
_METADATA: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    """The same chart and matplotlib give the same bytes, whatever the user's own settings."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": chart.name}]):
        labels = [series.label for series in chart.series if series.label]
        columns = 2 if max(map(len, labels), default=0) <= 28 else 1
        below = _BELOW + _ROW * math.ceil(len(labels) / columns) + 0.04 * max(map(len, chart.x.names), default=0)
        height = below + _PLOT + _EDGE
        figure = Figure((_WIDTH, height))
        axes = figure.add_axes((_LEFT / _WIDTH, below / height, 1 - (_LEFT + 2 * _EDGE) / _WIDTH, _PLOT / height))
        axes.set(
            xscale="log" if chart.x.log else "linear",
            yscale="log" if chart.y.log else "linear",
            xmargin=0.08,
            ymargin=0.08,
        )
        for series in chart.series:
            alike = [one for one in chart.series if (one.kind == "guide") == (series.kind == "guide")]
            _plot(axes, series, alike.index(series))
        _dress(axes.xaxis, chart.x)
        _dress(axes.yaxis, chart.y)
        # Fixed places spare matplotlib from measuring every tick.
        axes.xaxis.set_label_coords(0.5, -0.12)
        axes.yaxis.set_label_coords(-0.195, 0.5)
        axes.set_title("", y=1)
        if chart.x.names:
            axes.set_xlim(-0.5, len(chart.x.names) - 0.5)
        if labels:
            figure.legend(loc="lower center", ncols=columns, borderaxespad=0, borderpad=0.2, handlelength=3)
        drawn = {kind: io.BytesIO() for kind in _METADATA if kind in formats}  # the PDF last: it changes the font
        for kind, file in drawn.items():
            for text in figure.findobj(Text) if kind == "pdf" else ():
                text.set_fontproperties(Path(_small_font().name))
            figure.savefig(file, format=kind, metadata=_METADATA[kind])
    return {kind: file.getvalue() for kind, file in drawn.items()}


@functools.cache
def _small_font() -> IO[bytes]:
    """The default font with only the characters that a figure can have. Cutting all of it down for each PDF is slow."""
    options = subset.Options(layout_features=[], legacy_kern=True, glyph_names=True, drop_tables=["FFTM", "MATH"])
    font, cutter = subset.load_font(str(findfont("DejaVu Sans")), options), subset.Subsetter(options)
    cutter.populate(unicodes=range(32, 256), text=_RAISED)
    cutter.subset(font)
    file = tempfile.NamedTemporaryFile(prefix="qec-harness-", suffix=".ttf")  # noqa: SIM115 - kept until exit
    font.save(file.name)
    return file


def _plot(axes: Axes, series: Series, number: int) -> None:
    colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
    xs, ys = [p.x for p in series.points], [math.nan if p.is_bound else p.y for p in series.points]
    styles: dict[str, dict[str, Any]] = {
        "guide": {"color": _GREY, "linewidth": 0.8, "linestyle": _DASHES[(number + 1) % len(_DASHES)], "zorder": 1},
        "rings": {"color": "black", "linestyle": "", "marker": "o", "markersize": 10, "fillstyle": "none"},
        "points": {"color": colour, "linestyle": "", "marker": _MARKERS[number % len(_MARKERS)], "markersize": 5},
        "curve": {"color": colour, "linestyle": dashes, "marker": _MARKERS[number % len(_MARKERS)]},
    }
    axes.plot(xs, ys, label=series.label, **styles[series.kind])
    if bars := [(p.x, y) for p in series.points if p.limits and not p.is_bound for y in (*p.limits, math.nan)]:
        axes.plot(*zip(*bars, strict=True), color=colour, linewidth=0.8)
    if bounds := [(p.x, p.limits[1]) for p in series.points if p.limits and p.is_bound]:
        shape = {"marker": styles[series.kind]["marker"], "fillstyle": "none"}
        axes.plot(*zip(*bounds, strict=True), color=colour, linestyle="", **shape)
        axes.plot(
            *zip(*bounds, strict=True), color=colour, linestyle="", marker=_ARROW, markersize=20, markeredgewidth=0.7
        )


def _dress(drawn: Any, axis: Axis) -> None:
    drawn.set_label_text(axis.label)
    drawn.set_minor_locator(ticker.NullLocator())
    if axis.names:
        drawn.set_ticks(range(len(axis.names)), axis.names, rotation=25, ha="right")
        return
    low, high = drawn.get_view_interval()
    if axis.log and high > 4 * low:
        steps = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
        drawn.set_major_locator(ticker.LogLocator(subs=steps, numticks=6 if len(steps) == 1 else 99))
    else:
        drawn.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.whole))
    if axis.log and not (low > 1e-5 and high < 1e6):
        drawn.set_major_formatter(lambda value, _: _power(value))
    else:
        drawn.set_major_formatter(lambda value, _: f"{100 * value:.4g}%" if axis.percent else f"{value:,.6g}")


def _power(value: float) -> str:
    digits, power = f"{value:.2e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", _RAISED))
    return f"{float(digits):g}\N{MULTIPLICATION SIGN}10{raised}".removeprefix("1\N{MULTIPLICATION SIGN}")
