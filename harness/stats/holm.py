"""Holm's step-down procedure, on log10 p-values so that none underflows."""

import math
from collections.abc import Sequence


def adjusted_log10(log10_ps: Sequence[float]) -> list[float]:
    adjusted, highest = [0.0] * len(log10_ps), -math.inf
    for remaining, i in _steps(log10_ps):
        highest = max(highest, min(0.0, log10_ps[i] + math.log10(remaining)))
        adjusted[i] = highest
    return adjusted


def levels(log10_ps: Sequence[float], alpha: float) -> list[float]:
    """The level that each hypothesis meets. It is rejected if, and only if, its p-value is below that."""
    met, level, stopped = [alpha] * len(log10_ps), alpha, False
    for remaining, i in _steps(log10_ps):
        if not stopped:
            level = alpha / remaining
            stopped = log10_ps[i] >= math.log10(level)
        met[i] = level
    return met


def _steps(log10_ps: Sequence[float]) -> list[tuple[int, int]]:
    order = sorted(range(len(log10_ps)), key=log10_ps.__getitem__)
    return [(len(order) - rank, i) for rank, i in enumerate(order)]
