"""Non-inferiority: is the candidate's failure rate less than the baseline's plus a margin?"""

import math
from collections.abc import Callable

from scipy import special

from harness.stats.binomial import exact_lower, exact_upper
from harness.stats.paired import Table, newcombe_at

RATE_SHARE = 0.1
"""The part of the level that is spent on how often the decoders disagree at all."""

_LEAST_LOG10 = -100.0


def upper_bound(table: Table, alpha: float) -> float:
    """A limit that the true difference exceeds with probability at most `alpha`, at any sample size.

    The difference is r(2s - 1), for the rate r of discordant shots and the candidate's share s of
    them. Each gets an exact limit, and their chances of being wrong add up to `alpha`.
    """
    excess = 2 * exact_upper(table.only_candidate, table.discordant, (1 - RATE_SHARE) * alpha) - 1
    limit = exact_upper if excess > 0 else exact_lower
    return excess * limit(table.discordant, table.shots, RATE_SHARE * alpha / 2)


def exact_log10(table: Table, margin: float) -> float:
    """log10 of the least level at which `upper_bound` lies below the margin, down to 1e-100."""
    if table.difference >= margin:
        return 0.0
    return _crossing(lambda level: margin - upper_bound(table, 10**level), _LEAST_LOG10, 0.0)


def newcombe_log10(table: Table, margin: float) -> float:
    """log10 of the normal tail at which Newcombe's upper limit meets the margin. Approximate."""
    if table.difference >= margin:
        return 0.0
    z = _crossing(lambda z: newcombe_at(table, z)[1] - margin, 0.0, 1e4)
    return float(special.log_ndtr(-z)) / math.log(10)


def _crossing(rising: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq  # slow to import, and most analyses never get here

    if rising(low) >= 0:
        return low
    return high if rising(high) <= 0 else float(brentq(rising, low, high, xtol=1e-13))
