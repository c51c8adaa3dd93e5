"""Shots that a verdict needs with paired outcomes, against sinter's unpaired counts, at equal level and power."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import sinter
from scipy import stats

from benchmarks.circuits import memory
from harness import api
from harness.stats import power

LEVEL, POWER, SHOTS, P = 0.025, 0.9, 10_000_000, 0.005
MATCHING = {"correlated": ("pymatching-correlated", {}), "plain": ("pymatching", {})}
BP_OSD = {f"order-{order}": ("bp-osd-full", {"osd_order": order}) for order in (10, 0)}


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


def sinter_seconds(distance: int, pair: dict, shots: int) -> float:
    """A shot's cost by sinter's own account, which leaves out its start."""
    decoders = {name: api.as_sinter(use, **options) for name, (use, options) in pair.items()}
    tasks = [sinter.Task(circuit=memory(distance, P))]
    found = sinter.collect(num_workers=1, tasks=tasks, decoders=list(pair), custom_decoders=decoders, max_shots=shots)
    return sum(stats.seconds / stats.shots for stats in found)


def main() -> None:
    print(
        "| pair | d | paired | unpaired | ratio | sequential: cap, mean | CPU s: paired, sinter |\n" + "|---" * 7 + "|"
    )
    ratios = []
    for distance, pair in ((5, MATCHING), (3, MATCHING), (3, BP_OSD)):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            memory(distance, P).to_file("circuit.stim")
            Path("baselines").mkdir()
            for name, (use, options) in pair.items():
                settings = "".join(f"options.{key} = {value}\n" for key, value in options.items())
                Path(f"baselines/{name}.toml").write_text(f'use = "{use}"\n{settings}')
            [c] = api.compare("circuit.stim", list(pair), shots=SHOTS, seed=1).comparisons
            rates = power.Rates(c.only_candidate_fails / SHOTS, c.only_against_fails / SHOTS)
            paired = power.shots_needed(rates, POWER, LEVEL)
            start = time.perf_counter()
            api.compare("circuit.stim", list(pair), shots=1, workers=1)
            middle = time.perf_counter()
            api.compare("circuit.stim", list(pair), shots=200_000, workers=1)
            ours = (time.perf_counter() - middle - (middle - start)) / 200_000
        unpaired = unpaired_shots(*(rate + c.both_fail / SHOTS for rate in (rates.only_candidate, rates.only_against)))
        cap = power.sequential_cap(rates, POWER, LEVEL, 100)
        mean = np.minimum(power.stopping_shots(rates, LEVEL, 100, cap), cap).mean()
        ratios.append(unpaired / paired)
        cells = f"{paired:,} | {unpaired:,} | {ratios[-1]:.2f} | {cap:,}, {mean:,.0f}"
        seconds = f"{paired * ours:.2g}, {unpaired * sinter_seconds(distance, pair, 200_000):.2g}"
        print(f"| {' against '.join(pair)} | {distance} | {cells} | {seconds} |", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
