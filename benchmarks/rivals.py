"""Plain matching against itself, as pytest-benchmark and pyperf would time it. `benchmarks.timing` runs this."""

import os
import signal

import pymatching

from benchmarks.circuits import memory

CIRCUIT = memory(5, 0.005)
MATCHER = pymatching.Matching.from_detector_error_model(CIRCUIT.detector_error_model(decompose_errors=True))
SHOTS = list(CIRCUIT.compile_detector_sampler(seed=1).sample(2000).astype("uint8"))


def decode():
    for shot in SHOTS:
        MATCHER.decode(shot)


def test_a(benchmark):
    os.kill(os.getppid(), signal.SIGUSR1)  # the measurement starts here
    benchmark(decode)


def test_b(benchmark):
    benchmark(decode)


if __name__ == "__main__":
    import pyperf

    runner = pyperf.Runner(program_args=("-m", "benchmarks.rivals"))
    runner.bench_func("a", decode)
    runner.bench_func("b", decode)
