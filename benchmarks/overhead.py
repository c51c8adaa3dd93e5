"""What a read costs beyond its decoders, how it shares two cores, and how it grows with the shots."""

import argparse
import functools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import pymatching

from benchmarks.against_sinter import DECODERS, ours
from benchmarks.circuits import memory


def bare(distance: int, p: float, shots: int) -> float:
    """Seconds inside `decode_batch`, for both matchers."""
    circuit, total = memory(distance, p), 0.0
    model, sampler = circuit.detector_error_model(decompose_errors=True), circuit.compile_detector_sampler()
    for correlated in (False, True):
        matcher = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
        for _ in range(shots // 10_000):
            chunk, started = sampler.sample(10_000, bit_packed=True), time.perf_counter()
            matcher.decode_batch(
                chunk, bit_packed_shots=True, bit_packed_predictions=True, enable_correlations=correlated
            )
            total += time.perf_counter() - started
    return total


def watched(circuit: Path, shots: int) -> tuple[float, float, float]:
    """The seconds of a `compare`, and the peak megabytes of its own process and of its largest worker."""
    words = [
        sys.executable,
        "-P",
        "-m",
        "harness",
        "compare",
        str(circuit),
        f"--shots={shots}",
        *(f"--decoder={d}" for d in DECODERS),
    ]
    started, run, peaks = (
        time.perf_counter(),
        psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        [0, 0],
    )
    while run.poll() is None:
        try:
            now = run.memory_info().rss, max((worker.memory_info().rss for worker in run.children()), default=0)
        except psutil.Error:
            continue
        peaks = list(map(max, peaks, now))
        time.sleep(0.1)
    assert run.returncode == 0
    return time.perf_counter() - started, peaks[0] / 1e6, peaks[1] / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["decoders", "shots"])
    with tempfile.TemporaryDirectory() as folder:
        circuit = Path(folder) / "circuit.stim"
        if parser.parse_args().part == "decoders":
            point, shots = (9, 0.006), 700_000
            memory(*point).to_file(circuit)
            alone, one, two = bare(*point, shots), ours(circuit, shots, 1), ours(circuit, shots, 2)
            with ProcessPoolExecutor(2) as pool:  # what this machine's second core is worth
                halves = max(pool.map(functools.partial(bare, *point), [shots // 2] * 2))
            print(f"bare: {alone:.1f} s; in two processes {halves:.1f} s ({alone / halves:.2f} times as fast)")
            print(f"one worker: {one:.1f} s ({one / alone:.3f} times); two {two:.1f} s ({one / two:.2f} times as fast)")
        else:
            memory(11, 0.0001).to_file(circuit)
            for shots in (10**7, 10**8):
                print(
                    "{:,} shots: {:.1f} s; {:.0f} MB in the command, {:.0f} MB in a worker".format(
                        shots, *watched(circuit, shots)
                    )
                )


if __name__ == "__main__":
    main()
