"""The factor that turns this host's CPU times into those of a reference CPU."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Factor:
    value: float
    spread: float
    """The sample standard deviation of the logarithms of the ratios behind it."""

    @classmethod
    def of(cls, ratios: Sequence[float]) -> "Factor":
        return cls(statistics.geometric_mean(ratios), statistics.stdev(map(math.log, ratios)))

    def shifted(self, spreads: float) -> float:
        return self.value * math.exp(spreads * self.spread)


@dataclass(frozen=True)
class Conversion:
    own: dict[str, Factor]
    common: Factor
    use_common: bool

    def factor(self, decoder: str | None) -> Factor:
        """The factor for one of the reference decoders, or with any other name, for all the rest."""
        if self.use_common:
            return self.common
        if decoder in self.own:
            return self.own[decoder]
        factors = self.own.values()
        return Factor(statistics.geometric_mean(f.value for f in factors), max(f.spread for f in factors))


def fit(ratios: Mapping[str, Sequence[float]]) -> Conversion:
    """From each reference decoder's ratios of published time to time on this host.

    One common factor serves if the decoders' own factors differ by no more than the larger spread.
    """
    own = {decoder: Factor.of(values) for decoder, values in ratios.items()}
    agree = all(
        abs(math.log(a.value / b.value)) <= max(a.spread, b.spread) for a, b in itertools.combinations(own.values(), 2)
    )
    return Conversion(own, Factor.of([ratio for values in ratios.values() for ratio in values]), agree)
