"""Summaries of measured times."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Times = NDArray[np.int64]


@dataclass(frozen=True)
class SpeedUp:
    slowest_vs_fastest: float
    """The baseline's fastest process over the candidate's slowest."""
    mean: float
    fastest_vs_slowest: float
    """The reading most favourable to the candidate."""
    chance: float
    """How often two equal decoders, timed in random order, would give a speed-up above 1."""


def speed_up(candidate: Sequence[float], baseline: Sequence[float]) -> SpeedUp:
    return SpeedUp(
        min(baseline) / max(candidate),
        statistics.fmean(baseline) / statistics.fmean(candidate),
        max(baseline) / min(candidate),
        1 / math.comb(len(candidate) + len(baseline), len(candidate)),
    )


def percentile(ordered: Times, share: float, confidence: float = 0.95) -> tuple[int, int, int] | None:
    """A quantile of sorted times, then two order statistics that enclose the true one.

    None if the sample is too small for any two to enclose it with that confidence.
    """
    n, tail = len(ordered), (1 - confidence) / 2
    at_most = special.bdtr(np.arange(n), n, share)  # P(the quantile is below the (i+1)th smallest time)
    low, high = int(np.searchsorted(at_most, tail, side="right")) - 1, int(np.searchsorted(at_most, 1 - tail))
    if low < 0 or high >= n:
        return None
    return int(ordered[math.ceil(n * share) - 1]), int(ordered[low]), int(ordered[high])


def waits(latencies: Times, period: float) -> NDArray[np.float64]:
    """How long each shot queues, if one arrives every `period` and they are decoded in turn."""
    surplus = np.concatenate([[0.0], np.cumsum(latencies[:-1] - period)])
    waited: NDArray[np.float64] = surplus - np.minimum.accumulate(surplus)
    return waited
