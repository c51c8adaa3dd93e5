"""Asking a pure decoder once per distinct syndrome, in bounded memory."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from harness.decoders.interface import Bits

_TRIAL_SHOTS = 100_000
_LEAST_HIT_RATE = 0.02
_HEAVIEST = 12
"""Syndromes with more detection events than this hardly ever repeat, so they are not kept."""

_u = np.uint64


@njit(cache=True)
def _look_up(
    shots: Bits, slots: NDArray[np.int32], keys: NDArray[np.uint64], used: int, answers: Bits, out: Bits
) -> tuple[NDArray[np.int32], NDArray[np.int64], int]:
    """Copy known answers to `out`, and enter new light syndromes while there is room.

    Entries count from 1. Returns each shot's entry if its answer is yet to come (else 0), the shots
    to decode, and the new number of entries. Syndromes are compared whole, never by hash alone.
    """
    known, mask = used, _u(len(slots) - 1)
    pending, ask, asked = np.zeros(len(shots), np.int32), np.empty(len(shots), np.int64), 0
    key = np.zeros(keys.shape[1], np.uint64)
    key_bytes = key.view(np.uint8)
    for shot in range(len(shots)):
        for i in range(shots.shape[1]):
            key_bytes[i] = shots[shot, i]
        mixed, weight = _u(0), 0
        for word in key:
            mixed = (mixed ^ word) * _u(0x9E3779B97F4A7C15)
            mixed ^= mixed >> _u(32)
            while word:
                word &= word - _u(1)
                weight += 1
        entry = 0
        if weight <= _HEAVIEST:
            slot = (mixed * _u(0x9E3779B97F4A7C15) >> _u(32)) & mask
            while slots[slot]:
                difference = _u(0)
                for i in range(len(key)):
                    difference |= keys[slots[slot], i] ^ key[i]
                if not difference:
                    entry = slots[slot]
                    break
                slot = (slot + _u(1)) & mask
            if not entry and used + 1 < len(keys):
                used += 1
                slots[slot], pending[shot] = used, used
                for i in range(len(key)):
                    keys[used, i] = key[i]
        if not entry:
            ask[asked] = shot
            asked += 1
        elif entry > known:
            pending[shot] = entry
        else:
            for i in range(out.shape[1]):
                out[shot, i] = answers[entry, i]
    return pending, ask[:asked], used


class Memo:
    """Stands in for `decode`, and steps aside for good if too few syndromes repeat."""

    def __init__(self, decode: Callable[[Bits], Bits], detectors: int, observables: int, budget: int) -> None:
        words, width = (detectors + 63) // 64, (observables + 7) // 8 + 1
        entries = 1 << max(1, (budget // (8 * words + width + 8)).bit_length() - 1)
        self._decode = decode
        self._slots = np.zeros(2 * entries, np.int32)
        self._keys = np.zeros((entries, words), np.uint64)
        self._answers = np.zeros((entries, width), np.uint8)
        self._used = self._seen = self._asked = 0

    def __call__(self, shots: Bits) -> Bits:
        if self._seen >= _TRIAL_SHOTS and self._asked > (1 - _LEAST_HIT_RATE) * self._seen:
            return self._decode(shots)
        out = np.empty((len(shots), self._answers.shape[1]), np.uint8)
        pending, ask, self._used = _look_up(shots, self._slots, self._keys, self._used, self._answers, out)
        self._seen += len(shots)
        self._asked += len(ask)
        if len(ask):
            fresh = self._decode(shots.take(ask, axis=0))
            out[ask] = self._answers[pending[ask]] = fresh  # entry 0 takes the answers that are not kept
            waiting = np.flatnonzero(pending)
            out[waiting] = self._answers[pending[waiting]]
        return out
