"""Reads that are killed at random moments and resumed, against an undisturbed one."""

import argparse
import contextlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from harness import api

PLAN = """
[beacon]
round = 1000
file = "round.json"
[sets.s]
generate = { code = "surface_code:rotated_memory_x", distance = [3, 5], p = 0.005 }
shots = 300_000
chunk = 1_000
[decoders.gap]
use = "pymatching-gap"
[decoders.correlated]
use = "pymatching-correlated"
[decoders.switching]
frontend = "gap"
fallback = "correlated"
threshold = 4.0
"""


def records(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def resumed_after_kills(root: Path, name: str, kills: int, longest: float, seed: int) -> int:
    """Signal the command or one of its workers up to `kills` times, then let it finish. Returns how many it met."""
    chance, command = random.Random(seed), [sys.executable, "-P", "-m", "harness", "accuracy", name, "--workers"]
    for met in range(kills):
        run = psutil.Popen(
            [*command, chance.choice("12")], cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        time.sleep(chance.uniform(0.2, 1) * longest)
        if run.poll() is not None:
            return met
        workers = run.children()
        victim, number = chance.choice(
            [(run, signal.SIGINT), *[(run, signal.SIGKILL)] * 2, *((w, signal.SIGKILL) for w in workers)]
        )
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.send_signal(number)
        run.wait(60)
        _, alive = psutil.wait_procs(workers, 2)
        assert not [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE], "a worker was left behind"
    subprocess.run([*command, "2"], cwd=root, check=True, capture_output=True)
    return kills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        frozen = api.init(Path(folder) / "frozen").root
        (frozen / "registrations/example/plan.toml").write_text(PLAN)
        api.register("example", root=frozen)
        calm, met, reads = shutil.copytree(frozen, Path(folder) / "calm"), 0, 0
        api.accuracy("example", root=calm)
        while met < kills:
            root = shutil.copytree(frozen, Path(folder) / str(reads))
            met += resumed_after_kills(root, "example", kills - met, 3.0, seed=reads)
            reads += 1
            if records(root / "registrations") != records(calm / "registrations"):
                sys.exit(f"Read {reads} differs from the undisturbed one.")
    print(f"{met} kills in {reads} reads. Each read ended with the bytes of the undisturbed one.")


if __name__ == "__main__":
    main()
