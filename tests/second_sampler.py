"""The portable stream written again from docs/shots.md alone, slowly, with NumPy's own SFC64."""

import hashlib
import math
from fractions import Fraction

import numpy as np


def sample(faults, seed, shots):
    """`faults` is a sorted list of (probability, targets). Returns the set of targets flipped in each shot."""
    sparse = [fault for fault in faults if fault[0] <= 0.25]
    dense = [fault for fault in faults if fault[0] > 0.25]

    rates = []
    for p, _ in sparse:
        x = p / (1 - p)
        s = 0.0
        for k in range(17, -1, -1):
            s = s * (x * x) + 1 / (2 * k + 1)
        rates.append(x * s)
    total = math.fsum(rates)

    mean = Fraction(total) * 256
    mode = math.floor(mean)
    terms = {mode: 2**96}
    k = mode
    while term := math.floor(terms[k] * mean / (k + 1)):
        k += 1
        terms[k] = term
    k = mode
    while k > 0 and (term := math.floor(terms[k] * k / mean)):
        k -= 1
        terms[k] = term
    whole, running, bounds = sum(terms.values()), 0, {}
    for k in sorted(terms):
        running += terms[k]
        bounds[k] = 2**64 * running // whole

    bits = 1
    while 2**bits < len(sparse):
        bits += 1
    capacity = 2 ** (56 - bits)
    limit = [math.floor(rate / total * 2**56) for rate in rates] + [0] * (2**bits - len(rates))
    limit[limit.index(max(limit))] += 2**56 - sum(limit)
    other = list(range(2**bits))
    small = [c for c in other if limit[c] < capacity]
    large = [c for c in other if limit[c] >= capacity]
    while small:
        column, donor = small.pop(), large[-1]
        other[column] = donor
        limit[donor] -= capacity - limit[column]
        if limit[donor] < capacity:
            small.append(large.pop())

    digest = hashlib.sha256(b"qec-harness portable 1" + seed.to_bytes(8, "big")).digest()
    generator = np.random.SFC64()
    words = np.array([int.from_bytes(digest[i : i + 8], "big") for i in range(0, 32, 8)], np.uint64)
    generator.state = generator.state | {"state": {"state": words}}

    rows = []
    while len(rows) < shots:
        block = [set() for _ in range(256)]
        word = int(generator.random_raw())
        for _ in range(next(k for k in bounds if word < bounds[k])):
            event = int(generator.random_raw())
            column = (event >> 8) % 2**bits
            fault = column if event >> (8 + bits) < limit[column] else other[column]
            block[event % 256] ^= set(sparse[fault][1])
        for p, targets in dense:
            for row in block:
                if int(generator.random_raw()) >> 10 < Fraction(p) * 2**54:
                    row ^= set(targets)
        rows += block
    return rows[:shots]
