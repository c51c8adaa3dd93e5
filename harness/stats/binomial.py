"""Tails and confidence limits of one binomial proportion."""

import math
from statistics import NormalDist

import numpy as np
from scipy import special

Interval = tuple[float, float]


def normal_quantile(tail: float) -> float:
    """The z that a standard normal variable exceeds with probability `tail`."""
    return -NormalDist().inv_cdf(tail)


def wilson(count: int, total: int, z: float) -> Interval:
    """Wilson's score interval, `z` standard errors to either side."""
    centre = count + z * z / 2
    half = z * math.sqrt(count * (total - count) / total + z * z / 4)
    low, high = (centre - half) / (total + z * z), (centre + half) / (total + z * z)
    return (0.0 if count == 0 else low, 1.0 if count == total else high)


def exact_upper(count: int, total: int, tail: float) -> float:
    """The Clopper-Pearson limit, which the proportion exceeds with probability at most `tail`."""
    return 1.0 if count == total else float(special.betainccinv(count + 1, total - count, tail))


def exact_lower(count: int, total: int, tail: float) -> float:
    return 0.0 if count == 0 else float(special.betaincinv(count, total - count + 1, tail))


def log_fair_tail(count: int, total: int) -> float:
    """ln P(at most `count` heads in `total` fair tosses), also where that underflows a float."""
    if count >= total:
        return 0.0
    tail = float(special.betainc(total - count, count + 1, 0.5))
    if tail > 1e-250:
        return math.log(tail)
    # This far out the terms fall off geometrically, within a few standard deviations.
    heads = np.arange(count, max(0, count - 10 * math.isqrt(total)), -1)
    relative = 1 + float(np.cumprod(heads / (total - heads + 1)).sum())
    log_term = -math.log(total + 1) - float(special.betaln(count + 1, total - count + 1)) - total * math.log(2)
    return log_term + math.log(relative)
