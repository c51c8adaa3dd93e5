"""Whatever stops a read, and wherever it runs, the records come out the same."""

import resource
import shutil
import socket
import subprocess
import sys
import time

import distributed
import psutil
import pytest

from benchmarks.kills import records, resumed_after_kills
from harness import api, files
from harness.errors import HarnessError
from harness.workers import process
from tests.studies import COMMAND, MATCHERS, REHEARSAL, cli, study

# It reads a file that only the freeze has a copy of, and can be made to hang.
OWN = """
import os, pathlib, subprocess, time
import numpy as np

class Mine:
    def __init__(self, model):
        self.random = np.random.default_rng(int(pathlib.Path("baselines/seed.txt").read_text()))

    def decode_batch(self, detectors):
        if "HELPER" in os.environ:
            subprocess.run(["sleep", "1000"])
        time.sleep(float(os.environ.get("NAP", 0)))
        while "SPIN" in os.environ:
            pass
        return self.random.random((len(detectors), 1)) < 0.01
"""
PLAN = f"""{REHEARSAL}{MATCHERS}
[sets.d3]
circuit = "d3.stim"
shots = 60_000
chunk = 500
[decoders.gap]
use = "pymatching-gap"
[decoders.mine]
use = "baselines.mine:Mine"
artifacts = [{{ path = "baselines/seed.txt" }}]
[decoders.switching]
frontend = "gap"
fallback = "mine"
threshold = 2.0
"""


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """A frozen study, and the records of an undisturbed read of it."""
    root = study(tmp_path_factory.mktemp("frozen"), PLAN, {"baselines/mine.py": OWN, "baselines/seed.txt": "7"})
    api.register("x", root=root)
    done = shutil.copytree(root, tmp_path_factory.mktemp("done") / "s")
    api.accuracy("x", root=done, workers=1)
    return root, records(done / "registrations/x")


@pytest.fixture
def root(frozen, tmp_path):
    return shutil.copytree(frozen[0], tmp_path / "s")


def test_kills_at_random_moments_lose_nothing(frozen, root):
    assert resumed_after_kills(root, "x", kills=4, longest=2.5, seed=1) >= 1
    assert records(root / "registrations/x") == frozen[1]


def test_a_full_disk_loses_nothing(frozen, root):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "File too large" in cli(root, "accuracy", "x", status=2, preexec_fn=limited).stderr
    assert not list((root / "registrations/x").glob("*/**/*.jsonl"))
    assert "Reading d3: 0 of" not in cli(root, "accuracy", "x").stderr
    assert records(root / "registrations/x") == frozen[1]


def test_a_crash_between_two_outcome_files_decodes_nothing_again(frozen, root, monkeypatch):
    replace, done = files.Path.replace, []

    def crashing(draft, path):
        if len(done) == 3:
            raise KeyboardInterrupt
        done.append(replace(draft, path))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files.Path, "replace", crashing)
        api.accuracy("x", root=root)
    monkeypatch.setenv("SPIN", "")
    api.accuracy("x", root=root, timeout=1)
    assert records(root / "registrations/x") == frozen[1]


@pytest.mark.parametrize(("variable", "timeout"), [("SPIN", 6), ("NAP", None)])
def test_a_hung_worker_is_named_and_stopped(root, monkeypatch, variable, timeout):
    monkeypatch.setenv(variable, "1000")
    monkeypatch.setattr(process, "IDLE_S", 2.0)
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(HarnessError, match=r'hung for \d+ s while decoder "mine" was reading chunk 0 of d3'):
        api.accuracy("x", root=root, workers=1, timeout=timeout)
    assert set(psutil.Process().children(recursive=True)) <= before


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="needs F_SETSIG")
def test_a_killed_command_takes_its_decoders_own_processes_with_it(root, monkeypatch):
    monkeypatch.setenv("HELPER", "")
    leader = psutil.Popen([*COMMAND, "accuracy", "x", "--workers=1"], cwd=root)
    until(lambda: any(child.children() for child in leader.children()))
    family = leader.children(recursive=True)
    leader.kill()
    leader.wait()
    _, left = psutil.wait_procs(family, 10)
    assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []


def test_a_cluster_gives_the_same_records_though_a_worker_is_killed(frozen, root, tmp_path, monkeypatch):
    monkeypatch.setenv("NAP", "0.02")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as scheduler:
        address = scheduler.scheduler_address
        start = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
            "--nthreads=1",
        ]
        workers = [psutil.Popen(start, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            leader = subprocess.Popen(
                [*COMMAND, "accuracy", "x", "--cluster", address], cwd=root, stdout=subprocess.DEVNULL
            )
            until(lambda: leader.poll() is not None or all(worker.children() for worker in workers))
            until(
                lambda: (
                    leader.poll() is not None
                    or any(path.stat().st_size for path in root.glob("registrations/x/*.partial"))
                )
            )
            assert leader.poll() is None
            workers[0].kill()
            assert leader.wait(120) == 0
            assert workers[1].children() == []
            assert records(root / "registrations/x") == frozen[1]

            again = shutil.copytree(frozen[0], tmp_path / "again")
            monkeypatch.setattr("harness.workflow.measure.own_code", lambda: "another")
            with pytest.raises(HarnessError, match=r"worker tcp://127.0.0.1:\d+ differs from the freeze"):
                api.accuracy("x", root=again, cluster=address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_scheduler_that_is_not_there_is_named(root, monkeypatch):
    monkeypatch.setattr("harness.accuracy.cluster._CONNECT_S", 0.3)
    with socket.socket() as unanswered, pytest.raises(HarnessError, match="no Dask scheduler answers"):
        unanswered.bind(("127.0.0.1", 0))
        api.accuracy("x", root=root, cluster=f"127.0.0.1:{unanswered.getsockname()[1]}")
