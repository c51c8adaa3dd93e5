"""An anytime-valid test on the discordant shots, and its confidence sequence.

The evidence against a proportion is the likelihood averaged over a beta prior, divided by the
likelihood at that proportion. At the true proportion it is a martingale of mean 1, so by Ville's
inequality it ever reaches 1 / alpha with probability at most alpha, however often one looks.
"""

import math
from typing import Any

from scipy import special

from harness.stats.binomial import Interval
from harness.stats.margin import RATE_SHARE
from harness.stats.paired import Table

PRIOR = 10.0
"""Both parameters of the beta prior on the candidate's share of the discordant shots."""


def _log_evidence(hits: Any, misses: Any, proportion: float, prior: float) -> Any:
    mixture = special.betaln(hits + prior, misses + prior) - special.betaln(prior, prior)
    return mixture - special.xlogy(hits, proportion) - special.xlog1py(misses, -proportion)


def log10_p(only_candidate: Any, only_against: Any) -> Any:
    """log10 of the two-sided anytime p-value, before it is capped at 1. Takes counts or arrays of them.

    It spends the same share of the level as `interval` does, so that the two always agree.
    """
    return -(_log_evidence(only_candidate, only_against, 0.5, PRIOR) + math.log(1 - RATE_SHARE)) / math.log(10)


def interval(table: Table, alpha: float) -> Interval:
    """Limits that hold the true difference at all sample sizes at once, with probability 1 - alpha."""
    shares = _proportions(table.only_candidate, table.only_against, PRIOR, (1 - RATE_SHARE) * alpha)
    rates = _proportions(table.discordant, table.shots - table.discordant, 0.5, RATE_SHARE * alpha)
    corners = [rate * (2 * share - 1) for rate in rates for share in shares]
    return min(corners), max(corners)


def _proportions(hits: int, misses: int, prior: float, alpha: float) -> Interval:
    from scipy.optimize import brentq  # slow to import, and most analyses never get here

    def excess(proportion: float) -> float:
        return float(_log_evidence(hits, misses, proportion, prior)) + math.log(alpha)

    estimate = hits / (hits + misses) if hits else 0.0
    low, high = 1e-300, 1 - 1e-16
    return (
        brentq(excess, low, estimate, xtol=1e-300, maxiter=2000) if hits and excess(low) > 0 else 0.0,
        brentq(excess, estimate, high, xtol=1e-300, maxiter=2000) if misses and excess(high) > 0 else 1.0,
    )
