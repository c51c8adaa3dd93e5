"""How well timing holds up: rejections, self-comparisons, errors under disturbance, and its own overhead.

The workload is plain matching at d = 5, p = 0.5%, 20,000 single shots a window, under the default limits.
A disturbance is one burst of a busy process on the timed core, for a tenth of the measurement.
"""

import argparse
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyperf
import stim

from benchmarks.circuits import memory
from benchmarks.disturber import Disturber
from benchmarks.idle import Idle
from harness.codes import experiment
from harness.decoders.interface import Recipe
from harness.progress import SILENT
from harness.records.timing import Setting
from harness.registration.plan_timing import Timing
from harness.stats.latency import speed_up
from harness.timing.acceptance import rejections
from harness.timing.schedule import Contest, Entrant
from harness.timing.session import Session
from harness.timing.window import Source
from harness.workers.process import Code

CORE = max(os.sched_getaffinity(0))
ROOT = Path(__file__).parents[1]
SOURCE = Source(experiment.parse(str(memory(5, 0.005)), "circuit", "d5"), "portable")


class Disturbed(Session):
    """Disturbs its next `strikes` heats, each for a tenth of the time that the last quiet one took."""

    def __init__(self, rules: Timing, disturber: Disturber) -> None:
        super().__init__(rules, Code(ROOT, (str(ROOT),)), cores=[CORE])
        self.rules, self.disturber, self.strikes, self.span = rules, disturber, 0, 0.0

    def _take_turns(self, call, windows):
        start, struck = time.monotonic(), self.strikes > 0
        if struck:
            self.strikes -= 1
            self.disturber.strike(self.span)
        super()._take_turns(call, windows)
        self.span = self.span if struck else time.monotonic() - start

    def time(self, seed: int, names: str, processes: int, strikes: int = 0, use: str = "pymatching"):
        """The heats of one run, and whether each was accepted."""
        entrants = {name: Entrant(Recipe(name, use), 20_000, processes) for name in names}
        self.strikes, heats = strikes, []
        list(
            self.run(
                [Contest("d5", Setting(mode="single"), entrants)], lambda _: SOURCE, b"%d" % seed, 1, heats, SILENT
            )
        )
        return [(heat, not any(rejections(heat, self.rules, 1))) for heat in heats]


def ratio(heat) -> float:
    sides = [[w.measured.us_per_shot for w in heat.windows if w.decoder == name] for name in "ab"]
    return speed_up(*sides).slowest_vs_fastest


def windows(disturber: Disturber, count: int = 100) -> None:
    with Disturbed(Timing(attempts=1), disturber) as session:
        accepted = [session.time(seed, "a", 1, strikes=seed % 2)[0][1] for seed in range(2 * count)]
    print(f"Whole windows rejected: {accepted[1::2].count(False)} of {count} disturbed,", end=" ")
    print(f"{accepted[::2].count(False)} of {count} undisturbed")


def self_comparisons(disturber: Disturber, count: int = 40) -> None:
    with Disturbed(Timing(), disturber) as session:
        runs = [session.time(seed, "ab", 3) for seed in range(count)]
    heats = [accepted for run in runs for _, accepted in run]
    ratios = [ratio(run[-1][0]) for run in runs if run[-1][1]]
    print(f"Undisturbed heats of six windows rejected: {heats.count(False)} of {len(heats)}")
    print(f"Self-comparisons: {len(ratios)} of {count} established, {sum(r > 1 for r in ratios)} faster,", end=" ")
    print(f"median {statistics.median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}")


def by_pytest_benchmark(disturber: Disturber, out: Path) -> float:
    signal.signal(signal.SIGUSR1, lambda *_: disturber.strike(2.0))  # its default is a second for each
    command = ["-m", "pytest", "-q", "-o", "addopts=", "benchmarks/rivals.py", f"--benchmark-json={out}"]
    subprocess.run(["taskset", "-c", str(CORE), sys.executable, *command], cwd=ROOT, check=True, capture_output=True)
    a, b = (found["stats"]["mean"] for found in json.loads(out.read_text())["benchmarks"])
    return b / a


def by_pyperf(out: Path) -> float:
    out.unlink(missing_ok=True)
    command = ["-m", "benchmarks.rivals", "--processes=3", f"--affinity={CORE}", "--copy-env", "-o", out]
    subprocess.run([sys.executable, *command], cwd=ROOT, check=True, capture_output=True)
    a, b = (found.mean() for found in pyperf.BenchmarkSuite.load(str(out)))
    return b / a


def errors(disturber: Disturber, count: int = 15) -> None:
    """The true speed-up is 1. Each tool meets one burst in each comparison."""
    found = {"qec-harness": [], "qec-harness, had it kept the disturbed heat": [], "pytest-benchmark": [], "pyperf": []}
    rejected = 0
    with Disturbed(Timing(), disturber) as session, tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder) / "out.json", time.monotonic()
        by_pyperf(out)
        span = time.monotonic() - start
        session.time(0, "ab", 3)
        for seed in range(count):
            run = session.time(seed, "ab", 3, strikes=1)
            rejected += not run[0][1]
            found["qec-harness"] += [ratio(run[-1][0])] if run[-1][1] else []
            found["qec-harness, had it kept the disturbed heat"].append(ratio(run[0][0]))
            found["pytest-benchmark"].append(by_pytest_benchmark(disturber, out))
            disturber.strike(span)
            found["pyperf"].append(by_pyperf(out))
    print(f"Disturbed heats of six windows rejected: {rejected} of {count}")
    for tool, ratios in found.items():
        sizes = [abs(math.log(r)) for r in ratios]
        print(
            f"{tool}: mean error {statistics.fmean(sizes):.2%}, largest {max(sizes):.2%}, in {len(sizes)} comparisons"
        )


def overhead(disturber: Disturber) -> None:
    with Disturbed(Timing(), disturber) as session:
        measured = [w.measured for w in session.time(0, "a", 3, use="benchmarks.idle:Idle")[-1][0].windows]
    decode, bare = Idle(stim.DetectorErrorModel(SOURCE.experiment.model)).decode, []
    rows = list(np.zeros((20_000, SOURCE.experiment.detectors), np.uint8))
    for _ in range(20):
        start = time.perf_counter_ns()
        for row in rows:
            decode(row)
        bare.append((time.perf_counter_ns() - start) / len(rows))
    print(
        f"A decoder that does nothing: {max(m.us_per_shot for m in measured) * 1000:.0f} ns in the slowest process,",
        end=" ",
    )
    print(f"{statistics.median(bare):.0f} ns in a bare loop; an empty timer pair reads {measured[0].timer_ns} ns")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, windows, self_comparisons, errors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of: {', '.join(parts)}")
    disturber = Disturber(CORE)
    for name in parser.parse_args().parts:
        parts[name](disturber)


if __name__ == "__main__":
    main()
