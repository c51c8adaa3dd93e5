"""The loops of the portable sampler. docs/shots.md specifies what they must compute.

They run compiled by numba, or as they stand where the work would be done before numba had loaded.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

SHOT_BITS = 8
BLOCK = 1 << SHOT_BITS
PICK_BITS = 64 - SHOT_BITS
DENSE_BITS = 54
SLOTS = 4
"""Byte flips per fault that are applied without a loop. Surface-code faults need no more."""

_u = np.uint64


def _draw(state: State) -> tuple[np.uint64, State]:
    """One step of the SFC64 generator."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << _u(24)) | (c >> _u(40))
    return word, (b ^ (b >> _u(11)), c + (c << _u(3)), rotated + word, counter + _u(1))


def alias_table(weights: NDArray[np.int64], capacity: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Column i gives fault i below `limits[i]`, and fault `others[i]` from there on."""
    limits, others = weights.copy(), np.arange(len(weights))
    small, large = np.empty_like(others), np.empty_like(others)
    smalls = larges = 0
    for column in range(len(weights)):
        if limits[column] < capacity:
            small[smalls] = column
            smalls += 1
        else:
            large[larges] = column
            larges += 1
    while smalls:
        column, donor = small[smalls - 1], large[larges - 1]
        others[column] = donor
        limits[donor] -= capacity - limits[column]
        if limits[donor] < capacity:
            small[smalls - 1] = donor
            larges -= 1
        else:
            smalls -= 1
    return limits, others


def _flip(row: np.uint64, flip: np.uint32, out: U8) -> None:
    out[row + (_u(flip) >> _u(8))] ^= np.uint8(flip)


def fill(
    seed: U64,
    least: int,
    count_limits: U64,
    column_bits: int,
    columns: U64,
    dense_limits: U64,
    first_dense: int,
    flips: U64,
    rare: U8,
    rare_starts: U32,
    rare_flips: U32,
    detectors: U8,
    observables: U8,
) -> None:
    """XOR sampled faults into the zeroed rows of `detectors` and `observables`, a block at a time.

    A flip is 32 bits: a byte's offset in its row, times 256, plus a mask. Fault f makes the four
    detector flips packed in `flips[2f:2f + 2]`. If `rare[f]`, it has more in `rare_flips`: detector
    flips from `rare_starts[2f]`, then observable flips from `rare_starts[2f + 1]`. A column holds
    the alias table's limit above the other fault's number.
    """
    state = (seed[0], seed[1], seed[2], seed[3])
    bits = _u(column_bits)
    fault_mask, shot_mask = (_u(1) << bits) - _u(1), _u(BLOCK - 1)
    width, observable_width = _u(detectors.shape[1]), _u(observables.shape[1])
    detector_bytes, observable_bytes = detectors.reshape(-1), observables.reshape(-1)
    size = least + len(count_limits) + BLOCK * len(dense_limits) + 1
    events, rare_events = np.empty(size, np.uint64), np.empty(size, np.uint64)
    pairs = np.empty(2 * size, np.uint64)
    for first in range(0, len(detectors), BLOCK):
        word, state = _draw(state)
        count = _u(least + np.searchsorted(count_limits, word, side="right"))
        for i in range(count):
            word, state = _draw(state)
            column = (word >> _u(SHOT_BITS)) & fault_mask
            entry = columns[column]
            own = (word >> (_u(SHOT_BITS) + bits)) < (entry >> bits)
            fault = column if own else entry & fault_mask
            events[i] = fault << _u(SHOT_BITS) | (word & shot_mask)
        for j in range(len(dense_limits)):
            for shot in range(BLOCK):
                word, state = _draw(state)
                events[count] = _u((first_dense + j) << SHOT_BITS | shot)
                count += _u((word >> _u(64 - DENSE_BITS)) < dense_limits[j])
        # Looking up first and flipping afterwards keeps slow loads from holding up the stores.
        rares = _u(0)
        for i in range(count):
            event = events[i]
            fault = event >> _u(SHOT_BITS)
            pairs[_u(2) * i], pairs[_u(2) * i + _u(1)] = flips[_u(2) * fault], flips[_u(2) * fault + _u(1)]
            rare_events[rares] = event
            rares += _u(rare[fault])
        for i in range(count):
            row = (_u(first) + (events[i] & shot_mask)) * width
            for pair in (pairs[_u(2) * i], pairs[_u(2) * i + _u(1)]):
                _flip(row, np.uint32(pair), detector_bytes)
                _flip(row, np.uint32(pair >> _u(32)), detector_bytes)
        for i in range(rares):
            event = rare_events[i]
            at, row = _u(2) * (event >> _u(SHOT_BITS)), _u(first) + (event & shot_mask)
            for k in range(rare_starts[at], rare_starts[at + _u(1)]):
                _flip(row * width, rare_flips[k], detector_bytes)
            for k in range(rare_starts[at + _u(1)], rare_starts[at + _u(2)]):
                _flip(row * observable_width, rare_flips[k], observable_bytes)


Loops = tuple[Callable[..., Any], Callable[..., Any]]
"""`alias_table` and `fill`."""

INTERPRETED: Loops = alias_table, np.errstate(over="ignore")(fill)


@functools.cache
def compiled() -> Loops:
    from numba import njit
    from numba.extending import register_jitable

    for helper in (_draw, _flip):
        register_jitable(forceinline=True)(helper)
    return njit(cache=True)(alias_table), njit(cache=True, nogil=True)(fill)
