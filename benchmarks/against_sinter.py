"""`qec-harness compare` against `sinter collect`: whole commands, equal shots and equal workers.

Both read plain and correlated PyMatching. Shots are sized so that sinter takes at least `--seconds`.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.circuits import memory

GRID = [(3, 0.001), (5, 0.001), (7, 0.001), (11, 0.0001), (11, 0.001), (7, 0.006)]
DECODERS = ["pymatching", "pymatching-correlated"]


def seconds(program: str, *arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name(program), *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def sinter(circuit: Path, shots: int, workers: int) -> float:
    sizes = ["--max_shots", shots, "--max_errors", shots, "--processes", workers]
    return seconds("sinter", "collect", "--circuits", circuit, "--decoders", *DECODERS, *sizes, "--quiet")


def ours(circuit: Path, shots: int, workers: int) -> float:
    decoders = [word for decoder in DECODERS for word in ("--decoder", decoder)]
    return seconds("qec-harness", "compare", circuit, *decoders, "--shots", shots, "--workers", workers, "--seed", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(
        "| d | p | shots | sinter, s | compare, s | ratio | 10,000 shots: sinter, s | compare, s |\n" + "|---" * 8 + "|"
    )
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        circuit = Path(folder) / "circuit.stim"
        for distance, p in GRID:
            memory(distance, p).to_file(circuit)
            small = [min(tool(circuit, 10_000, options.workers) for _ in range(2)) for tool in (sinter, ours)]
            shots = int(2e8 / distance**3 / (1 + 1000 * p))
            while (theirs := sinter(circuit, shots, options.workers)) < options.seconds:
                shots = int(round(1.2 * shots * options.seconds / (theirs - small[0]), -4))
            mine = ours(circuit, shots, options.workers)
            ratios.append(theirs / mine)
            cells = f"{shots:,} | {theirs:.1f} | {mine:.1f} | {ratios[-1]:.2f} | {small[0]:.2f} | {small[1]:.2f}"
            print(f"| {distance} | {p:.2%} | {cells} |", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
