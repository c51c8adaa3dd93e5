"""How many shots a claim needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from harness.stats import sequential
from harness.stats.margin import upper_bound
from harness.stats.paired import Table

_MOST_SHOTS = 10**12
_GRID = (np.arange(199) + 0.5) / 199
_PATHS = 4000
_LOOKS = 200


@dataclass(frozen=True)
class Rates:
    """How often only the candidate fails, and only the baseline."""

    only_candidate: float
    only_against: float

    @classmethod
    def cautious(cls, pilot: Table) -> "Rates":
        """A pilot's rates, moved one standard error against the candidate: a pilot is often lucky."""
        shift = min(pilot.only_against, math.sqrt(pilot.discordant) / 2)
        return cls((pilot.only_candidate + shift) / pilot.shots, (pilot.only_against - shift) / pilot.shots)

    @property
    def discordant(self) -> float:
        return self.only_candidate + self.only_against


def power(rates: Rates, shots: int, alpha: float, margin: float | None = None) -> float:
    """The chance to show "better", or with a `margin` "non-inferior", on a fixed number of shots."""
    if not rates.discordant:
        return 0.0
    discordant = binom.ppf(_GRID, shots, min(1.0, rates.discordant))
    if margin is None:
        most = binom.ppf(alpha / 2, discordant, 0.5) - 1
    else:
        most = np.array([_most_within(int(count), shots, alpha, margin) for count in discordant])
    chances = binom.cdf(most, discordant, rates.only_candidate / rates.discordant)
    return float(np.where(discordant > 0, chances, 0).mean())


def _most_within(discordant: int, shots: int, alpha: float, margin: float) -> int:
    """The most discordant shots that may go against the candidate with the bound still below the margin."""
    low, high = -1, discordant + 1
    while high - low > 1:
        middle = (low + high) // 2
        within = upper_bound(Table(shots, middle, discordant - middle, 0), alpha) < margin
        low, high = (middle, high) if within else (low, middle)
    return low


def shots_needed(rates: Rates, wanted: float, alpha: float, margin: float | None = None) -> int | None:
    """A number of shots, at most 1% above the least, with the `wanted` power. None if no number has it."""
    room = (margin or 0.0) + rates.only_against - rates.only_candidate
    if room <= 0 or not rates.discordant:
        return None
    low, high = 0, math.ceil(8 * rates.discordant / room**2)
    while high <= _MOST_SHOTS and power(rates, high, alpha, margin) < wanted:
        low, high = high, 2 * high
    if high > _MOST_SHOTS:
        return None
    while high - low > max(1, high // 100):
        middle = (low + high) // 2
        low, high = (low, middle) if power(rates, middle, alpha, margin) >= wanted else (middle, high)
    return high


def stopping_shots(rates: Rates, alpha: float, chunk: int, horizon: int) -> NDArray[np.float64]:
    """Where simulated sequential tests show "better", and infinity for those that do not by `horizon`."""
    step = chunk * -(-horizon // (chunk * _LOOKS))
    shares = [rates.only_candidate, rates.only_against, max(0.0, 1 - rates.discordant)]
    counts = np.random.default_rng(0).multinomial(step, shares, (_PATHS, -(-horizon // step))).cumsum(axis=1)
    decided = sequential.log10_p(counts[..., 0], counts[..., 1]) < math.log10(alpha)
    first = decided.argmax(axis=1)
    at_stop = counts[np.arange(_PATHS), first]
    return np.where(decided.any(axis=1) & (at_stop[:, 0] < at_stop[:, 1]), (first + 1.0) * step, np.inf)


def sequential_cap(rates: Rates, wanted: float, alpha: float, chunk: int) -> int | None:
    """The cap at which a sequential design has the `wanted` power, allowing for the simulation's error."""
    fixed = shots_needed(rates, wanted, alpha)
    if fixed is None:
        return None
    share = min(1.0, wanted + 2 * math.sqrt(wanted * (1 - wanted) / _PATHS))
    for horizon in (3 * fixed, 10 * fixed, 100 * fixed):
        cap = np.quantile(stopping_shots(rates, alpha, chunk, horizon), share, method="higher")
        if math.isfinite(cap):
            return int(cap)
    return None
