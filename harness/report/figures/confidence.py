"""What a decoder's confidence tells of who fails."""

from collections.abc import Iterator
from itertools import accumulate

from harness.report.figures.chart import RATE, WILSON, Axis, Chart, Point, Series
from harness.verdicts.results import ConfidenceResult, Results

_SECTION = "Confidence and routing"
_LEAST = Axis("share of shots, least confident first", log=True, percent=True)


def charts(results: Results) -> Iterator[Chart]:
    for found in (found for found in results.confidences if len(found.bands) > 1):
        composed = [c for c in results.compositions if (c.set, c.frontend) == (found.set, found.decoder)]
        fallbacks = list(dict.fromkeys(c.fallback for c in composed))
        for fallback in fallbacks:
            yield from _frontier(results, found, fallback)
        for other in [name for name in fallbacks if name in found.bands[0].shared] or list(found.bands[0].shared)[:1]:
            yield _who_fails(found, other)
        if any(band.failures[found.decoder] for band in found.bands):
            yield _captured(found)
        if found.calibration_error is not None:
            yield _reliability(found)


def _shares(found: ConfidenceResult) -> list[float]:
    """Of the shots, those in each band or below it."""
    total = sum(band.shots for band in found.bands)
    return [shots / total for shots in accumulate(band.shots for band in found.bands)]


def _frontier(results: Results, found: ConfidenceResult, fallback: str) -> Iterator[Chart]:
    composed = [
        c for c in results.compositions if (c.set, c.frontend, c.fallback) == (found.set, found.decoder, fallback)
    ]
    shots, series = sum(band.shots for band in found.bands), []
    own = sum(band.failures[found.decoder] for band in found.bands)
    if fallback in found.bands[0].failures:
        changes = accumulate(band.failures[fallback] - band.failures[found.decoder] for band in found.bands)
        series.append(
            Series(
                "test shots",
                [Point.rate(q, own + more, shots) for q, more in zip(_shares(found), changes, strict=True)],
            )
        )
    for one in [f for f in results.calibration if f.set == found.set and f.decoder in [c.decoder for c in composed]][
        :1
    ]:
        points = [
            Point.rate(point.routed / one.shots, point.failures, one.shots) for point in one.points if point.routed
        ]
        series += [Series("calibration shots", points)] * bool(points)
    if not series:
        return
    ends = min(point.x for one in series for point in one.points), 1.0
    decoders = results.sets[found.set].decoders
    for name in (name for name in (found.decoder, fallback) if name in decoders and decoders[name].failures):
        series.append(Series(f"{name} alone", [Point(x, decoders[name].rate) for x in ends], "guide"))
    rings = [
        Point(c.routed[0] / c.shots, decoders[c.decoder].rate)
        for c in composed
        if c.routed[0] and not c.weight and decoders[c.decoder].failures
    ]
    yield Chart(
        _SECTION,
        f"frontier-{found.set}-{found.decoder}-{fallback}",
        f"Routing frontier of {found.decoder} and {fallback} on {found.set}",
        f"By routing alone. Only the registered points were fixed in advance. {WILSON}",
        Axis("routed fraction q", log=True, percent=True),
        RATE,
        series + [Series("registered", rings, "rings")] * bool(rings),
    )


def _who_fails(found: ConfidenceResult, other: str) -> Chart:
    counts = {
        f"only {found.decoder}": [band.failures[found.decoder] - band.shared[other] for band in found.bands],
        f"only {other}": [band.failures[other] - band.shared[other] for band in found.bands],
        "both": [band.shared[other] for band in found.bands],
    }
    return Chart(
        _SECTION,
        f"who-fails-{found.set}-{found.decoder}-{other}",
        f"Who fails, by the confidence of {found.decoder} on {found.set}",
        f"Each point is the band of shots that ends at that percentile. {WILSON}",
        Axis("confidence percentile", log=True, percent=True),
        Axis("failure rate in the band", log=True, percent=True),
        [
            Series(
                label,
                [Point.rate(q, n, band.shots) for q, n, band in zip(_shares(found), own, found.bands, strict=True)],
            )
            for label, own in counts.items()
        ],
    )


def _captured(found: ConfidenceResult) -> Chart:
    sums = {name: list(accumulate(band.failures[name] for band in found.bands)) for name in found.bands[0].failures}
    shares = _shares(found)
    series = [
        Series(name, [Point(q, count / own[-1]) for q, count in zip(shares, own, strict=True)])
        for name, own in sums.items()
        if own[-1]
    ]
    return Chart(
        _SECTION,
        f"captured-{found.set}-{found.decoder}",
        f"Failures among the shots that {found.decoder} is least sure of, on {found.set}",
        "The share of each decoder's failures that lies in them.",
        _LEAST,
        Axis("share of failures", percent=True),
        [*series, Series("by chance", [Point(q, q) for q in shares], "guide")],
    )


def _reliability(found: ConfidenceResult) -> Chart:
    """As chances of failing, since nearly every confidence lies just below 1."""
    bands = [band for band in found.bands if band.mean < 1]
    points = [Point.rate(1 - band.mean, band.failures[found.decoder], band.shots) for band in bands]
    return Chart(
        _SECTION,
        f"reliability-{found.set}-{found.decoder}",
        f"Reliability of {found.decoder} on {found.set}",
        f"A point for each band of confidence. Above the line it is too sure. {WILSON}",
        Axis("1 - mean confidence", log=True, percent=True),
        Axis("failure rate in the band", log=True, percent=True),
        [Series(found.decoder, points, "points"), Series("calibrated", [Point(p.x, p.x) for p in points], "guide")],
    )
