"""Failure rates, against the noise and the distance."""

import re
from collections import defaultdict
from collections.abc import Iterator

from harness.report.figures.chart import RATE, WILSON, Axis, Chart, Point, Series
from harness.verdicts.results import DecoderResult, Results, SetResult

_SECTION = "Accuracy"
_MOST_CURVES = 8

Curves = defaultdict[str, defaultdict[str, list[Point]]]
"""By decoder, then by what stays fixed along the curve."""


def charts(results: Results) -> Iterator[Chart]:
    placed = set[str]()
    families = list(dict.fromkeys(shots.series for shots in results.sets.values()))
    for family in families:
        sets = {name: s for name, s in results.sets.items() if s.series == family and s.distance and s.p}
        if len({(s.distance, s.p) for s in sets.values()}) < len(sets):  # two sets claim one place
            continue
        suffix = "-" + re.sub(r"[^a-z0-9]+", "-", family or "files") if len(families) > 1 else ""
        for chart in [*_against_p(sets, suffix), *_against_d(sets, suffix)]:
            placed |= sets.keys()
            yield chart
    for name, shots in results.sets.items():
        if name not in placed and shots.decoders and not any(time.set == name for time in results.times):
            points = [Point.rate(i, own.failures, own.shots) for i, own in enumerate(shots.decoders.values())]
            axis = Axis("", names=list(shots.decoders))
            yield Chart(
                _SECTION,
                f"rates-{name}",
                f"Failure rates on {name}",
                WILSON,
                axis,
                RATE,
                [Series("", points, "points")],
            )


def _against_p(sets: dict[str, SetResult], suffix: str) -> Iterator[Chart]:
    curves: Curves = defaultdict(lambda: defaultdict(list))
    for shots in sets.values():
        for name, own in shots.decoders.items():
            curves[name][f"d = {shots.distance}"].append(Point.rate(shots.p or 0, own.failures, own.shots))
    return _grouped(curves, f"rate-by-p{suffix}", "Failure rate against noise", Axis("p", log=True, percent=True), RATE)


def _against_d(sets: dict[str, SetResult], suffix: str) -> Iterator[Chart]:
    by_round = all(own.per_round_interval for shots in sets.values() for own in shots.decoders.values())

    def point(distance: int, own: DecoderResult) -> Point:
        return (
            Point(distance, own.per_round or 0, own.per_round_interval)
            if by_round
            else Point(distance, own.rate, own.interval)
        )

    curves: Curves = defaultdict(lambda: defaultdict(list))
    for shots in sets.values():
        for name, own in shots.decoders.items():
            curves[name][f"p = {100 * (shots.p or 0):g}%"].append(point(shots.distance or 0, own))
    axis = Axis("failure rate of a round", log=True, percent=True) if by_round else RATE
    return _grouped(curves, f"rate-by-d{suffix}", "Failure rate against distance", Axis("distance", whole=True), axis)


def _grouped(curves: Curves, name: str, title: str, x: Axis, y: Axis) -> Iterator[Chart]:
    """One chart for all the decoders if their curves fit in it, and else one for each."""
    swept = {fixed for own in curves.values() for fixed, points in own.items() if points[1:]}
    series = {
        decoder: [
            Series(f"{decoder}, {fixed}", sorted(points, key=lambda p: p.x))
            for fixed, points in own.items()
            if fixed in swept
        ]
        for decoder, own in curves.items()
    }
    if sum(map(len, series.values())) <= _MOST_CURVES:
        series = {"": [one for own in series.values() for one in own]}
    for decoder, own in series.items():
        if own:
            yield Chart(
                _SECTION, f"{name}-{decoder}".rstrip("-"), f"{title}: {decoder}".rstrip(": "), WILSON, x, y, own
            )
