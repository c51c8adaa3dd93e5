"""The portable sampler: it draws only the faults that fire, and its stream never changes.

A fault of probability p fires when a Poisson process of rate atanh(p / (1 - p)) has an odd number
of events. The tables use integers and the four exactly rounded float operations, never a maths
library, so every machine builds the same ones. docs/shots.md is the specification.
"""

import hashlib
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from harness.codes.faults import Faults
from harness.shots import kernels
from harness.shots.kernels import BLOCK, DENSE_BITS, PICK_BITS, SLOTS, U8, U32, U64

_DENSE_ABOVE = 0.25
_SERIES_TERMS = 18
_LIGHT_DRAWS = 40_000


def is_light(faults: Faults, shots: int) -> bool:
    """Whether so few faults fire in these shots that Python draws them in less time than numba takes to load."""
    draws = np.where(faults.probabilities > _DENSE_ABOVE, 1, faults.probabilities).sum() + 1 / BLOCK
    return bool(draws * max(shots, BLOCK) + len(faults.probabilities) / 4 < _LIGHT_DRAWS)


class PortableSampler:
    def __init__(self, faults: Faults, *, interpreted: bool = False) -> None:
        alias_table, self._fill = kernels.INTERPRETED if interpreted else kernels.compiled()
        self._widths = (faults.detectors + 7) // 8, (faults.observables + 7) // 8
        dense = faults.probabilities > _DENSE_ABOVE
        rates = _rates(faults.probabilities[~dense])
        total = math.fsum(rates.tolist())
        self._least, self._count_limits = _poisson_table(total * BLOCK)
        self._bits = max(1, (len(rates) - 1).bit_length())
        weights = _weights(rates, total, 1 << self._bits)
        limits, others = alias_table(weights, 1 << (PICK_BITS - self._bits))
        self._columns = (limits << self._bits | others).astype(np.uint64)
        self._dense_limits = (faults.probabilities[dense] * 2.0**DENSE_BITS).astype(np.uint64)
        self._first_dense = len(rates)
        self._flips = _flip_tables(faults, np.argsort(dense, kind="stable"), self._widths[0])

    def sample(self, seed: int, shots: int) -> tuple[U8, U8]:
        """Bit-packed detection events and observables. Fewer shots are a prefix of more."""
        digest = hashlib.sha256(b"qec-harness portable 1" + seed.to_bytes(8, "big")).digest()
        state = np.frombuffer(digest, ">u8").astype(np.uint64)
        rows = -(-shots // BLOCK) * BLOCK
        detectors, observables = (np.zeros((rows, width), np.uint8) for width in self._widths)
        self._fill(
            state,
            self._least,
            self._count_limits,
            self._bits,
            self._columns,
            self._dense_limits,
            self._first_dense,
            *self._flips,
            detectors,
            observables,
        )
        return detectors[:shots], observables[:shots]

    @property
    def tables_sha256(self) -> str:
        """A hash of every number that was derived from the probabilities."""
        tables = [np.array([self._least], np.uint64), self._count_limits, self._columns, self._dense_limits]
        return hashlib.sha256(np.concatenate(tables).astype(">u8").tobytes()).hexdigest()


def _rates(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """atanh(x) by its series, which has converged for x = p / (1 - p) <= 1/3."""
    x = probabilities / (1 - probabilities)
    square, series = x * x, np.zeros_like(x)
    for k in reversed(range(_SERIES_TERMS)):
        series = series * square + 1 / (2 * k + 1)
    return x * series


def _poisson_table(mean: float) -> tuple[int, U64]:
    """The least count, and the 64-bit word from which each greater count is drawn.

    Terms are taken relative to the mode's, so exp(-mean), which underflows, is never needed.
    """
    numerator, denominator = mean.as_integer_ratio()
    mode = numerator // denominator
    above, below = [1 << 96], [1 << 96]
    while term := above[-1] * numerator // (denominator * (mode + len(above))):
        above.append(term)
    while len(below) <= mode and (term := below[-1] * denominator * (mode + 1 - len(below)) // numerator):
        below.append(term)
    *sums, total = itertools.accumulate(below[:0:-1] + above)
    return mode + 1 - len(below), np.array([(part << 64) // total for part in sums], np.uint64)


def _weights(rates: NDArray[np.float64], total: float, columns: int) -> NDArray[np.int64]:
    """Whole shares of 2^PICK_BITS. The first of the largest absorbs the rounding."""
    weights = np.zeros(columns, np.int64)
    weights[: len(rates)] = rates / total * 2.0**PICK_BITS
    weights[np.argmax(weights)] += (1 << PICK_BITS) - weights.sum()
    return weights


def _flip_tables(faults: Faults, order: NDArray[np.intp], width: int) -> tuple[U64, U8, U32, U32]:
    """Each fault's symptom as the byte flips that `kernels.fill` makes, with faults taken in `order`."""
    count = len(order)
    owner = np.repeat(np.argsort(order), np.diff(faults.starts))
    bit = faults.targets + (faults.targets >= faults.detectors) * (8 * width - faults.detectors)
    keys, which = np.unique(owner << 32 | bit >> 3, return_inverse=True)
    masks = np.bincount(which, 1 << (bit & 7)).astype(np.int64)
    fault, byte = keys >> 32, keys & 0xFFFFFFFF
    logical = byte >= width
    flip = ((byte - logical * width) << 8 | masks).astype(np.uint32)
    slot = np.arange(len(keys)) - np.searchsorted(fault, fault)
    common = ~logical & (slot < SLOTS)
    flips = np.zeros(count * SLOTS, np.uint32)
    flips[(fault * SLOTS + slot)[common]] = flip[common]
    starts = np.searchsorted((2 * fault + logical)[~common], np.arange(2 * count + 1))
    rare = (np.diff(starts[::2]) > 0).astype(np.uint8)
    return flips.view(np.uint64), rare, starts.astype(np.uint32), flip[~common]
