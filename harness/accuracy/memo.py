"""Asking a pure decoder once per distinct syndrome, in bounded memory."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from harness.decoders.decided import Decided
from harness.decoders.interface import Bits

_TRIAL_SHOTS = 100_000
_LEAST_HIT_RATE = 0.02
_HEAVIEST = 12
"""Syndromes with more detection events than this hardly ever repeat, so they are not kept."""

Words = NDArray[np.uint64]

_u = np.uint64


@njit(inline="always")
def _ones(word: np.uint64) -> np.uint64:
    """The usual bit count, which LLVM turns into one instruction."""
    word -= (word >> _u(1)) & _u(0x5555555555555555)
    word = (word & _u(0x3333333333333333)) + ((word >> _u(2)) & _u(0x3333333333333333))
    return ((word + (word >> _u(4))) & _u(0x0F0F0F0F0F0F0F0F)) * _u(0x0101010101010101) >> _u(56)


@njit(cache=True)
def _keys(shots: Bits, relevant: Words) -> tuple[Words, Words]:
    """Each shot's relevant bits as whole words, and their hash: odd for a light syndrome, and else 0."""
    count, width, words = _u(len(shots)), _u(shots.shape[1]), _u(len(relevant))
    keys, hashes = np.empty(count * words, np.uint64), np.empty(count, np.uint64)
    source = shots.reshape(-1)
    for shot in range(count):
        mixed = weight = _u(0)
        for i in range(words):
            at, word = shot * width + _u(8) * i, _u(0)
            if at + _u(8) <= _u(len(source)):  # one load; the mask drops what it takes from the next row
                for byte in range(8):
                    word |= _u(source[at + _u(byte)]) << _u(8 * byte)
            else:
                for byte in range(len(source) - np.int64(at)):
                    word |= _u(source[at + _u(byte)]) << _u(8 * byte)
            word &= relevant[i]
            keys[shot * words + i] = word
            weight += _ones(word)
            mixed = (mixed ^ (mixed >> _u(29)) ^ word) * _u(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> _u(32))) * _u(0x9E3779B97F4A7C15)
        hashes[shot] = mixed | _u(1) if weight <= _HEAVIEST else _u(0)
    return keys, hashes


@njit(cache=True)
def _look_up(
    keys: Words, hashes: Words, slots: NDArray[np.uint32], kept: Words, used: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Find each shot's entry, making new ones while there is room. Syndromes are compared whole.

    Entries count from 1, and 0 stands for none. Also returns the shots to decode, and how many entries there are.
    """
    words, mask = _u(len(keys) // len(hashes)), _u(len(slots) - 1)
    entries, ask, asked = np.zeros(len(hashes), np.int64), np.empty(len(hashes), np.int64), 0
    for shot in range(_u(len(hashes))):
        found = False
        if hashes[shot]:
            slot = (hashes[shot] >> _u(32)) & mask
            while slots[slot] and not found:
                entry, difference = _u(slots[slot]), _u(0)
                for i in range(words):
                    difference |= kept[entry * words + i] ^ keys[shot * words + i]
                found = not difference
                slot = (slot + _u(1)) & mask
            if found:
                entries[shot] = entry
            elif 2 * (used + 1) < len(slots):
                used += 1
                slots[slot] = entries[shot] = used
                for i in range(words):
                    kept[_u(used) * words + i] = keys[shot * words + i]
        if not found:
            ask[asked] = shot
            asked += 1
    return entries, ask[:asked], used


class Memo:
    """Stands in for `decide`, on the `relevant` detectors alone. It stops looking if too few syndromes repeat."""

    def __init__(self, decide: Callable[[Bits], Decided], relevant: Bits, observables: int, budget: int) -> None:
        words, width = (len(relevant) + 7) // 8, (observables + 7) // 8 + 1
        entries = 1 << max(1, (budget // (8 * words + width + 8)).bit_length() - 1)
        self._decide: Callable[[Bits], Decided] = lambda shots: decide(shots & relevant)
        self._relevant = np.frombuffer(relevant.tobytes().ljust(8 * words, b"\0"), "<u8").astype(np.uint64)
        self._slots = np.zeros(2 * entries, np.uint32)
        self._kept = np.zeros(entries * words, np.uint64)
        self._answers = Decided(np.zeros((entries, width), np.uint8))
        self._used = self._seen = self._asked = 0

    def __call__(self, shots: Bits) -> Decided:
        if self._seen >= _TRIAL_SHOTS and self._asked > (1 - _LEAST_HIT_RATE) * self._seen:
            return self._decide(shots)
        entries, ask, self._used = _look_up(*_keys(shots, self._relevant), self._slots, self._kept, self._used)
        self._seen += len(shots)
        self._asked += len(ask)
        fresh = self._decide(shots.take(ask, axis=0))
        if fresh.confidence is not None and self._answers.confidence is None:
            self._answers = Decided(self._answers.rows, self._answers.confidences())
        self._answers.put(entries[ask], fresh)  # entry 0 takes the answers that are not kept
        answers = self._answers.take(entries)
        answers.put(ask, fresh)
        return answers
