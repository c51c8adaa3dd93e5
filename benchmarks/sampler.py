"""The portable sampler against Stim's, on one core, both giving bit-packed chunks of 10,000 shots."""

import os
import statistics
import time
import timeit
from functools import partial

from benchmarks.circuits import memory
from harness.codes.faults import Faults
from harness.shots.portable import PortableSampler

GRID = [(3, 0.001), (5, 0.001), (7, 0.001), (11, 0.001), (11, 0.0001), (7, 0.006), (13, 0.006)]
SHOTS = 10_000


def ns_per_shot(call) -> float:
    timer = timeit.Timer(call)
    number, _ = timer.autorange()
    return statistics.median(timer.repeat(5, number)) / number / SHOTS * 1e9


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    PortableSampler(Faults.of(memory(3, 0.1).detector_error_model())).sample(0, 1)
    print("| d | p | Stim, ns a shot | portable, ns a shot | ratio | set-up, ms |\n" + "|---" * 6 + "|")
    ratios = []
    for distance, p in GRID:
        circuit = memory(distance, p)
        start = time.perf_counter()
        portable = PortableSampler(Faults.of(circuit.detector_error_model()))
        setup = time.perf_counter() - start
        sampler = circuit.compile_detector_sampler(seed=1)
        theirs = ns_per_shot(partial(sampler.sample, SHOTS, separate_observables=True, bit_packed=True))
        ours = ns_per_shot(partial(portable.sample, 1, SHOTS))
        ratios.append(theirs / ours)
        print(f"| {distance} | {p:.2%} | {theirs:,.0f} | {ours:.1f} | {ratios[-1]:.0f} | {setup * 1e3:.0f} |")
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.0f}")


if __name__ == "__main__":
    main()
