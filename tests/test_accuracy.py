import json
import shutil
import signal
import subprocess
import time

import numpy as np
import psutil
import pymatching
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.circuits import memory
from harness import api, files
from harness.accuracy.memo import Memo
from harness.decoders.decided import Decided
from harness.errors import HarnessError
from tests import shared
from tests.studies import (
    CLAIM,
    COMMAND,
    MATCHERS,
    PLAN,
    REHEARSAL,
    SET,
    TIMING,
    WRAPPER,
    cli,
    commit,
    git,
    study,
    with_own,
    write,
)

# Its answers depend on how many shots it has seen, and it can be made to stall or die on request.
STATEFUL = """
import os, pathlib, time
import numpy as np

calls = 0

class Mine:
    def __init__(self, model):
        self.random = np.random.default_rng(1)

    def decode_batch(self, detectors):
        global calls
        calls += 1
        if calls == 3 and "STALL" in os.environ:
            pathlib.Path(os.environ["STALL"]).touch()
            time.sleep(60)
        if calls == 3 and "DIE" in os.environ:
            os.kill(os.getpid(), 11)
        detectors[:] = 1
        return self.random.random((len(detectors), 1)) < 0.01
"""


def records(root):
    folder = root / "registrations/x"
    paths = [path for path in folder.rglob("*") if path.suffix in (".jsonl", ".partial")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A registered study, and the records of an undisturbed read with one worker."""
    plan = REHEARSAL + SET + '[decoders.mine]\nuse = "baselines.mine:Mine"\n' + MATCHERS + CLAIM
    folder = tmp_path_factory.mktemp("reference")
    root = study(folder / "study", plan, {"baselines/mine.py": STATEFUL})
    api.register("x", root=root)
    api.accuracy("x", root=shutil.copytree(root, folder / "read"), workers=1)
    return root, records(folder / "read")


@pytest.fixture
def root(reference, tmp_path):
    return shutil.copytree(reference[0], tmp_path / "study")


def test_two_workers_give_the_same_bytes(root, reference):
    api.accuracy("x", root=root, workers=2)
    assert records(root) == reference[1]
    assert len(reference[1]) == 4


def test_decoders_read_apart_give_the_same_bytes(root, reference):
    assert api.accuracy("x", root=root, only=["plain"]).claims[0].verdict == "not established"
    assert api.accuracy("x", root=root).claims[0].verdict == "holds"
    assert records(root) == reference[1]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_read_resumes_to_the_same_bytes(root, reference, tmp_path, monkeypatch, sent):
    stalled = tmp_path / "stalled"
    with monkeypatch.context() as patch:
        patch.setenv("STALL", str(stalled))
        process = subprocess.Popen([*COMMAND, "accuracy", "x", "--workers", "1"], cwd=root, stderr=subprocess.PIPE)
    while not stalled.exists() or not any(path.stat().st_size for path in root.rglob("*.partial")):
        assert process.poll() is None
        time.sleep(0.05)
    with pytest.raises(HarnessError, match="Another run is working"):
        api.accuracy("x", root=root)
    workers = psutil.Process(process.pid).children()
    process.send_signal(sent)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert workers
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    [journal] = root.rglob("*.partial")
    done = journal.read_bytes().count(b"\n")
    journal.write_bytes(journal.read_bytes() + b'{"chunk":{"ind')
    assert api.gate(root=root).exit_status == 3
    assert f"{done * 5000:,} of 40,000" in cli(root, "accuracy", "x", "--workers", 2).stderr
    assert records(root) == reference[1]


def test_a_dead_worker_is_named_with_its_decoder_and_chunk(root, reference, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(HarnessError, match='SIGSEGV while decoder "mine" was reading chunk 2 of d3'),
    ):
        patch.setenv("DIE", "1")
        api.accuracy("x", root=root, workers=1)
    api.accuracy("x", root=root)
    assert records(root) == reference[1]


def test_the_counts_are_those_of_pymatching_on_the_sampled_files(tmp_path):
    circuit, shots = memory(3, 0.004), 125_001
    circuit.to_file(tmp_path / "c.stim")
    cli(tmp_path, "sample", "c.stim", "--shots", shots, "--seed", 7, "--out", "d.b8", "--obs-out", "o.b8")
    detectors = stim.read_shot_data_file(path=tmp_path / "d.b8", format="b8", num_detectors=circuit.num_detectors)
    observables = stim.read_shot_data_file(path=tmp_path / "o.b8", format="b8", num_observables=1)
    model = circuit.detector_error_model(decompose_errors=True)
    a, b = (
        (
            pymatching.Matching(model, enable_correlations=on).decode_batch(detectors, enable_correlations=on)
            != observables
        )
        for on in (True, False)
    )
    decoders = ["--decoder", "pymatching-correlated", "--decoder", "pymatching"]
    results = json.loads(cli(tmp_path, "compare", "c.stim", *decoders, "--shots", shots, "--seed", 7, "--json").stdout)
    [found] = results["comparisons"]
    assert (results["status"], results["sets"]["main"]["shots"], len(detectors)) == ("exploratory", shots, shots)
    assert [d["failures"] for d in results["sets"]["main"]["decoders"].values()] == [a.sum(), b.sum()]
    assert [found[k] for k in ("only_candidate_fails", "only_against_fails", "both_fail")] == [
        (a & ~b).sum(),
        (b & ~a).sum(),
        (a & b).sum(),
    ]


@given(st.integers(0, 2**32), st.sampled_from([3, 20, 64, 130]), st.sampled_from([1, 2000, 10**6]), st.floats(0, 0.2))
def test_the_memo_never_changes_an_answer(seed, detectors, budget, rate):
    rng, asked = np.random.default_rng(seed), []
    matrix = rng.integers(0, 256, ((detectors + 7) // 8, 3), np.uint8)
    memo = Memo(
        lambda shots: asked.extend(map(bytes, shots)) or Decided(shots @ matrix, shots.sum(axis=1) / 2),
        np.packbits(np.ones(detectors, bool), bitorder="little"),
        9,
        budget,
    )
    for _ in range(4):
        shots = np.packbits(rng.random((200, detectors)) < rate, axis=1, bitorder="little")
        answers = memo(shots)
        assert np.array_equal(answers.rows, shots @ matrix)
        assert np.array_equal(answers.confidence, shots.sum(axis=1) / 2)
    if budget == 10**6 and detectors == 3:
        assert len(asked) == len(set(asked))


def test_a_prefix_of_the_papers_test_reproduces(tmp_path):
    published = shared.load("paper/shot_sets.json")["sets"][0]
    [beacon] = [r for r in shared.load("paper/beacons.json")["rounds"] if r["round"] == published["round"]][:1]
    if stim.__version__ != "1.16.0":
        pytest.skip("the paper's shots need Stim 1.16.0")
    plan = (
        f'[beacon]\nchain = "default"\nround = {published["round"]}\nfile = "round.json"\n'
        f'[sets.d7]\ncircuit = "d7.stim"\nshots = 50_000\nsampler = "stim"\ntag = {json.dumps(published["tag"])}\n'
    )
    circuit = shared.path("paper/" + published["circuit"]).read_text()
    root = study(
        tmp_path,
        plan + MATCHERS + CLAIM,
        {"registrations/x/d7.stim": circuit, "registrations/x/round.json": json.dumps(beacon)},
    )
    api.register("x", root=root)
    results = api.run("x", root=root)
    for ours, theirs in [("plain", "pm"), ("correlated", "correlated")]:
        lines = (root / f"registrations/x/outcomes/d7/{ours}.jsonl").read_text().splitlines()[1:-1]
        assert [len(json.loads(line)["wrong"][0]) for line in lines] == published["full_rebuild"]["per_chunk"][theirs][
            :5
        ]
    assert (results.status, results.claims[0].verdict) == ("rehearsal", "holds")


def test_a_baseline_that_reads_a_prefix_is_paired_on_that_prefix(tmp_path):
    root = study(tmp_path / "a", PLAN.replace('"pymatching"\n', '"pymatching"\nsets.d3.shots = 12_345\n'))
    short = study(tmp_path / "b", PLAN.replace("40_000", "12_345"))
    for one in (root, short):
        api.register("x", root=one)
    results = api.run("x", root=root)
    assert [d.shots for d in results.sets["d3"].decoders.values()] == [12_345, 40_000]
    assert results.comparisons == api.run("x", root=short).comparisons
    assert api.audit(root=root, full=True).exit_status == 0


def test_a_sequential_design_stops_at_the_same_chunk_whatever_the_workers(tmp_path):
    root = study(tmp_path / "a", PLAN.replace("40_000", "10_000_000").replace("5_000", "500\nsequential = true"))
    api.register("x", root=root)
    other = shutil.copytree(root, tmp_path / "b")
    results = api.run("x", root=root, workers=1)
    api.accuracy("x", root=other, workers=2)
    assert records(root) == records(other)
    assert 500 < results.sets["d3"].shots < 200_000
    assert (results.claims[0].verdict, results.comparisons[0].test) == ("holds", "sequential")
    assert api.audit(root=root).exit_status == 0
    looked = api.compare(
        root / "registrations/x/d3.stim", ["pymatching", "pymatching-correlated"], shots=10**9, seed=1, sequential=True
    )
    assert (looked.comparisons[0].outcome, looked.sets["main"].shots < 200_000) == ("worse", True)


def test_hosts_write_disjoint_files_that_git_merges(tmp_path):
    plan = (
        'hosts = ["cpu", "big"]\n'
        + with_own(PLAN, 'hosts = ["big", "cpu"]')
        + "faster = 0.001\n"
        + TIMING
        + 'modes = ["single"]'
    )
    cpu = study(tmp_path / "cpu", plan, {"baselines/mine.py": WRAPPER})
    with pytest.raises(HarnessError, match="check x --host big"):
        api.register("x", root=cpu, host="cpu")
    api.check("x", root=cpu, host="big", pilot=1000)
    write(cpu, {"baselines/mine.py": WRAPPER + "# edited"})
    with pytest.raises(HarnessError, match="changed since they were checked on big"):
        api.register("x", root=cpu, host="cpu")
    write(cpu, {"baselines/mine.py": WRAPPER})
    api.register("x", root=cpu, host="cpu")
    commit(cpu)
    git(tmp_path, "clone", cpu, "big")
    with pytest.raises(HarnessError, match="--host: cpu, big"):
        api.accuracy("x", root=cpu)
    for host in ("cpu", "big"):
        api.accuracy("x", root=tmp_path / host, host=host)
        assert api.timing("x", root=tmp_path / host, host=host).claims[0].verdict == "not established"
        commit(tmp_path / host)
    git(cpu, "pull", "--no-rebase", "--no-edit", tmp_path / "big")
    results = api.report("x", root=cpu)
    assert (results.claims[0].verdict, [s.host for s in results.speedups]) == ("holds", ["cpu", "big"])
    assert api.audit(root=cpu, run_code=True).exit_status == 0


def test_check_plans_shots_from_a_pilot_that_is_not_the_test_set(tmp_path):
    root = study(tmp_path, PLAN.replace("40_000", "2_000"))
    [power] = api.check("x", root=root, pilot=200_000).powers
    assert power.power < 0.5
    assert 5_000 < power.shots_needed < 100_000
    assert "Projected time" in cli(root, "check", "x", "--pilot", 1000).stdout
    assert git(root, "rev-list", "--all") == ""


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    files.write(tmp_path / "a", "old")
    with pytest.raises(OSError, match="disk full"), files.replacing(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
