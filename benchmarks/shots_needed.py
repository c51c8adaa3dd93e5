"""Shots that a verdict needs with paired outcomes, against sinter's unpaired counts, at equal level and power."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.against_sinter import sinter
from benchmarks.circuits import memory
from harness import api
from harness.stats import power

LEVEL, POWER, SHOTS, P = 0.025, 0.9, 20_000_000, 0.005


def unpaired_power(shots: int, better: float, worse: float) -> float:
    """Simulated, for the pooled two-proportion z-test on independent counts."""
    a, b = np.random.default_rng(0).binomial(shots, [better, worse], (400_000, 2)).T
    z = (b - a) / np.sqrt(np.maximum(1, (a + b) * (1 - (a + b) / (2 * shots))))
    return float(np.mean(z > stats.norm.isf(LEVEL / 2)))


def unpaired_shots(better: float, worse: float) -> int:
    low, high = 1, 10**9
    while high - low > high // 500:
        middle = (low + high) // 2
        low, high = (low, middle) if unpaired_power(middle, better, worse) >= POWER else (middle, high)
    return high


def main() -> None:
    print("| d | paired | unpaired | ratio | sequential: cap, mean | CPU s: paired, sinter |\n" + "|---" * 6 + "|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        circuit = Path(folder) / "circuit.stim"
        for distance in (5, 3):
            memory(distance, P).to_file(circuit)
            start = time.perf_counter()
            found = api.compare(circuit, ["pymatching-correlated", "pymatching"], shots=SHOTS, seed=1, workers=1)
            ours, theirs = (time.perf_counter() - start) / SHOTS, sinter(circuit, SHOTS // 4, 1) / (SHOTS // 4)
            [c] = found.comparisons
            rates = power.Rates(c.only_candidate_fails / SHOTS, c.only_against_fails / SHOTS)
            paired = power.shots_needed(rates, POWER, LEVEL)
            unpaired = unpaired_shots(*(decoder.rate for decoder in found.sets["main"].decoders.values()))
            cap = power.sequential_cap(rates, POWER, LEVEL, 100)
            mean = np.minimum(power.stopping_shots(rates, LEVEL, 100, cap), cap).mean()
            ratios.append(unpaired / paired)
            print(f"| {distance} | {paired:,} | {unpaired:,} | {ratios[-1]:.2f} | {cap:,}, {mean:,.0f}", end=" ")
            print(f"| {paired * ours:.3f}, {unpaired * theirs:.3f} |")
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
