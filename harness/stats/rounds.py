"""Failure rates for one round, and how they fall with the distance."""

import math

from harness.stats.binomial import Interval


def per_round(rate: float, rounds: int, observables: int) -> float | None:
    """As if each observable flipped independently, in each round. None at or past saturation, where none fits.

    >>> round(per_round(0.1, 10, 1), 6), round(per_round(0.1, 10, 12), 6)
    (0.011034, 0.010522)
    """
    each = -math.expm1(math.log1p(-rate) / observables) if rate < 1 else 1.0
    if each >= 0.5:
        return None
    return -math.expm1(observables * math.log1p(math.expm1(math.log1p(-2 * each) / rounds) / 2)) + 0.0


def suppression(smaller: float, larger: float, step: int) -> float | None:
    """By how much the rate falls for each 2 in distance, between two codes `step` apart. None if it has no bound."""
    return float((smaller / larger) ** (2 / step)) if larger else None


def suppression_limits(smaller: Interval, larger: Interval, step: int) -> tuple[float, float | None]:
    return suppression(smaller[0], larger[1], step) or 0.0, suppression(smaller[1], larger[0], step)
