"""Tests and intervals for two decoders that read the same shots."""

import math
from dataclasses import dataclass

from harness.stats.binomial import Interval, log_fair_tail, normal_quantile, wilson


@dataclass(frozen=True)
class Table:
    """Who fails, over `shots` shots. A difference is the candidate's rate minus the baseline's."""

    shots: int
    only_candidate: int
    only_against: int
    both: int

    @classmethod
    def of(cls, shots: int, candidate: set[int], against: set[int]) -> "Table":
        """From the shots that each decoder fails."""
        both = len(candidate & against)
        return cls(shots, len(candidate) - both, len(against) - both, both)

    def __add__(self, other: "Table") -> "Table":
        return Table(
            self.shots + other.shots,
            self.only_candidate + other.only_candidate,
            self.only_against + other.only_against,
            self.both + other.both,
        )

    @property
    def discordant(self) -> int:
        return self.only_candidate + self.only_against

    @property
    def difference(self) -> float:
        return (self.only_candidate - self.only_against) / self.shots


def mcnemar_log10(table: Table) -> float:
    """log10 of the exact two-sided McNemar p-value.

    >>> round(10 ** mcnemar_log10(Table(shots=1000, only_candidate=0, only_against=5, both=9)), 6)
    0.0625
    """
    rarer = min(table.only_candidate, table.only_against)
    if table.discordant <= 2 * rarer + 1:
        return 0.0
    return math.log10(2) + log_fair_tail(rarer, table.discordant) / math.log(10)


def newcombe(table: Table, alpha: float) -> Interval:
    """Newcombe's paired interval of the difference (his method 8), two-sided at level `alpha`."""
    return newcombe_at(table, normal_quantile(alpha / 2))


def newcombe_at(table: Table, z: float) -> Interval:
    n = table.shots
    first, second = table.both + table.only_candidate, table.both + table.only_against
    margins = first * (n - first) * second * (n - second)
    association = table.both * (n - first - table.only_against) - table.only_candidate * table.only_against
    phi = association / math.sqrt(margins) if margins else 0.0
    (low1, high1), (low2, high2) = wilson(first, n, z), wilson(second, n, z)

    def combined(a: float, b: float) -> float:
        return math.sqrt(max(0.0, a * a - 2 * phi * a * b + b * b))

    return (
        table.difference - combined(first / n - low1, high2 - second / n),
        table.difference + combined(high1 - first / n, second / n - low2),
    )
