"""Tables of compositions and confidences."""

from collections.abc import Sequence

from harness.records.calibration import Frontier
from harness.report.tables.model import Table, place
from harness.verdicts import wording
from harness.verdicts.results import Results
from harness.verdicts.wording import number, percent


def threshold(value: float) -> str:
    return "none" if value < -1e300 else f"{value:.6g}"


def splits(results: Results) -> Table:
    rows = []
    for c in results.compositions:
        kept = c.kept and f"{c.kept.frontend_failures:,} vs {c.kept.fallback_failures:,}"
        if c.kept and c.kept.shots < c.shots - c.routed[0]:
            kept = f"{kept} in {c.kept.shots:,}"
        alone = c.fallback_routed_failures
        rows.append(
            place(results, c.set)
            | {
                "composition": c.decoder,
                "routed": ", then ".join(percent(count / c.shots) for count in c.routed),
                "kept: F vs B": kept or f"{c.kept_failures:,} vs not read",
                "p": wording.p_value(c.kept.log10_p) if c.kept else "",
                "routed: F vs B": f"{c.frontend_routed_failures:,} vs "
                + (
                    f"{c.routed_failures if alone is None else alone:,}"
                    if alone is not None or not c.weight
                    else "not read"
                ),
                "jointly": f"{c.routed_failures:,}" if c.weight else "",
                "C1": c.c1,
                "C2": c.c2 if results.times else "",
            }
        )
    note = (
        "Failures of the frontend F and the fallback B. C1: F fails less often than B on the shots that it keeps "
        "(exact McNemar test, two-sided at 0.025). C2: the composition is faster than B, slowest against fastest, in "
        "every mode."
    )
    return Table("Kept and routed shots", rows, note, "compositions")


def where_time_goes(results: Results) -> Table:
    rows = []
    for time in results.composite_times:
        front, handoff, *later = time.terms
        rows.append(
            place(results, time.set, time.host)
            | {
                "mode": time.mode,
                "composition": time.decoder,
                "q": ", ".join(percent(term.share) for term in later),
                "κ": ", ".join(number(term.kappa) if term.kappa else "none" for term in later),
                "frontend": number(front.us),
                "handoff": number(handoff.us),
                "routed fallback": " + ".join(number(term.us) for term in later),
                "sum": number(time.sum_us),
                "end to end": number(time.end_to_end_us) if time.end_to_end_us else "",
                "hosts": ", ".join(term.host for term in (front, *later))
                if len({t.host for t in time.terms}) > 1
                else "",
            }
        )
    note = (
        "Mean microseconds a shot. The routed term is q times κ times the fallback's time alone. The handoff is the "
        "router's time with every shot routed. The sum leaves out transfers between hosts, and a joint decision."
    )
    return Table("Where the time goes", rows, note, "composite-times")


def _choice(found: Frontier) -> str:
    point, remarks = found.chosen, ["chosen"]
    remarks += ["misses the target"] * (point.failures > found.target and len(found.points) > 1)
    remarks += ["routes fewer, since confidences tie"] * (point.routed + 1 < 0.9 * point.fraction * found.shots)
    remarks += ["slower than the fallback alone"] * (point.speed_up < 1)
    if found.joint_failures:
        jointly, alone = found.joint_failures
        remarks.append(
            f"with weight {found.weight:g}, {jointly:,} failures on further shots, against {alone:,} by routing alone"
        )
    return "; ".join(remarks)


def frontiers(found: Sequence[Frontier]) -> Table:
    rows = [
        {
            "set": one.set if len({other.set for other in found}) > 1 else "",
            "composition": one.decoder,
            "q": f"{100 * point.fraction:g}%",
            "threshold": threshold(point.threshold),
            "routed": f"{point.routed:,}",
            "failures": f"{point.failures:,}",
            "fallback alone": f"{one.fallback_failures:,}",
            "target": f"{one.target:,.0f}",
            "predicted speed-up": wording.times(point.speed_up),
            "the rule's choice": _choice(one) if point == one.chosen else "too slow" * (not point.within_limit),
        }
        for one in found
        for point in one.points
    ]
    note = (
        "By routing alone, on calibration shots. The rule takes the smallest q within the speed limit that meets the "
        "target, M - 2√(2M), or else the one with the fewest failures. Speed-ups are rough. A threshold in the plan "
        "overrides it."
    )
    return Table("Routing frontier", rows, note, "calibration")


def confidences(results: Results) -> Table:
    rows = []
    for c in (c for c in results.confidences if c.calibration_error is not None):
        shots = sum(band.shots for band in c.bands)
        rows.append(
            place(results, c.set)
            | {
                "decoder": c.decoder,
                "accuracy": f"{1 - sum(band.failures[c.decoder] for band in c.bands) / shots:.5f}",
                "mean confidence": f"{sum(band.mean * band.shots for band in c.bands) / shots:.5f}",
                "expected calibration error": number(c.calibration_error or 0),
            }
        )
    note = (
        "For confidences that lie between 0 and 1, read as the probability of being right. The error is the mean over "
        "shots of |accuracy - mean confidence| in their band of confidence."
    )
    return Table("Calibration of confidences", rows, note, "confidences")
