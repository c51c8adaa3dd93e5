"""Small studies to test on."""

import subprocess
import sys
import textwrap
from importlib import resources

import stim

COMMAND = [sys.executable, "-P", "-m", "harness"]

# A small circuit on which correlated matching is clearly the better one.
CIRCUIT = stim.Circuit.generated(
    "surface_code:unrotated_memory_x", distance=3, rounds=3, after_clifford_depolarization=0.01
)

REHEARSAL = '[beacon]\nround = 1000\nfile = "round.json"\n'
SET = '[sets.d3]\ncircuit = "d3.stim"\nshots = 40_000\nchunk = 5_000\n'
MATCHERS = '[decoders.plain]\nuse = "pymatching"\n[decoders.correlated]\nuse = "pymatching-correlated"\n'
CLAIM = '[[claims]]\nname = "fewer"\ncandidate = "correlated"\nagainst = ["plain"]\naccuracy = "better"\n'
PLAN = REHEARSAL + SET + MATCHERS + CLAIM

# Tests share the machine with each other, so real windows are not held to the host's limits here.
TIMING = """[timing]
processes = 1
shots = 300
max_wait = 1.0
max_steal = 1.0
max_throttled_ns = 1_000_000_000_000
max_read_bytes = 1_000_000_000_000
"""

WRAPPER = """
import pymatching

class Mine:
    pure = True

    def __init__(self, model, correlated=True):
        self.correlated = correlated
        self.matcher = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)

    def decode_batch(self, detectors):
        return self.matcher.decode_batch(detectors, enable_correlations=self.correlated)
"""


def with_own(plan, settings=""):
    """The plan, with the study's own module as its correlated decoder."""
    return plan.replace('use = "pymatching-correlated"\n', f'use = "baselines.mine:Mine"\n{settings}\n')


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    done = subprocess.run(["git", "-C", root, *identity, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


def commit(root, *options):
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "-m", "work", *options)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def add(root, name, plan):
    beacon = resources.files("harness.workflow").joinpath("templates/round.json").read_text()
    files = {"plan.toml": plan, "d3.stim": str(CIRCUIT), "round.json": beacon}
    write(root / "registrations" / name, files)


def study(root, plan=PLAN, files=None):
    """A git repository with the unfrozen registration "x"."""
    add(root, "x", plan)
    write(root, {".gitignore": "__pycache__/\n"} | (files or {}))
    git(root, "init", "--initial-branch=main")
    return root


def cli(cwd, *arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def by_name(checks):
    return {check.name.partition(". ")[2] or check.name: check for check in checks.checks}
