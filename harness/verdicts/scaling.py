"""The suppression factor between sets that differ only in their distance."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from harness.stats import rounds
from harness.stats.binomial import Interval, normal_quantile, wilson
from harness.verdicts.results import SetResult, Suppression

_Z = normal_quantile(0.0125)
"""Two intervals at 97.5% both hold at least 95% of the time."""


def round_interval(failures: int, shots: int, z: float, count: int | None, observables: int | None) -> Interval | None:
    if not count or not observables:
        return None
    low, high = (rounds.per_round(rate, count, observables) for rate in wilson(failures, shots, z))
    return None if low is None or high is None else (low, high)


def suppressions(sets: dict[str, SetResult]) -> Iterator[Suppression]:
    curves = defaultdict(list)
    for name, shots in sets.items():
        for decoder, found in shots.decoders.items():
            limits = round_interval(found.failures, found.shots, _Z, shots.rounds, shots.observables)
            if shots.distance and shots.p is not None and limits and found.per_round is not None:
                curves[shots.series, shots.p, decoder].append((shots.distance, name, found.per_round, limits))
    for (_, p, decoder), points in curves.items():
        if len({point[0] for point in points}) < len(points):  # two sets claim one place, so they are no one family
            continue
        for (d, smaller, rate, limits), (larger_d, larger, larger_rate, larger_limits) in itertools.pairwise(
            sorted(points)
        ):
            low, high = rounds.suppression_limits(limits, larger_limits, larger_d - d)
            factor = rounds.suppression(rate, larger_rate, larger_d - d)
            yield Suppression(decoder=decoder, p=p, smaller=smaller, larger=larger, factor=factor, low=low, high=high)
