import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pymatching
import pytest
import typer

from benchmarks.circuits import memory
from harness import api
from harness.cli import study
from harness.registration.plan_timing import Timing
from tests.studies import cli, git, replace, write

PLAIN = ["--decoder", "pymatching"]


@pytest.fixture
def folder(tmp_path):
    memory(3, 0.01).to_file(tmp_path / "c.stim")
    return tmp_path


@pytest.fixture
def brief_timing(monkeypatch):
    monkeypatch.setattr("harness.timing.acceptance._disturbances", lambda *_: [])  # tests share the machine
    monkeypatch.setattr("harness.timing.sizing._WINDOW_S", 0.005)


def test_the_demo_does_the_whole_job_in_a_repository_of_its_own(tmp_path, monkeypatch, capsys, brief_timing):
    git(tmp_path, "init")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(typer.Exit) as ending:
        study.demo()
    shown = capsys.readouterr().out
    assert ending.value.exit_code == 0
    assert all(part in shown for part in ("correlated-fails-less: holds", "Status: rehearsal", "Audit: passed"))
    results = json.loads((tmp_path / "qec-demo/reports/example/results.json").read_text())
    assert [decoder["failures"] for decoder in results["sets"]["d5"]["decoders"].values()] == pytest.approx(
        [8241, 6096], abs=20
    )
    assert results["timing_runs"][0]["complete"]
    assert [len(time["us_per_shot"]) for time in results["times"]] == [3] * 4
    assert (git(tmp_path, "rev-list", "--all"), git(tmp_path / "qec-demo", "status", "--porcelain")) == ("", "")
    assert "not empty" in cli(tmp_path, "demo", "qec-demo", status=2).stderr


def test_init_overwrites_nothing_and_its_noxfile_runs_the_example(tmp_path):
    git(tmp_path, "init")
    write(tmp_path, {"my study/.gitignore": "mine"})
    assert "Kept" in cli(tmp_path, "init", "my study").stdout
    root = tmp_path / "my study"
    assert (root / ".gitignore").read_text() == "mine"
    assert 'working-directory: "my study"' in (tmp_path / ".github/workflows/qec-harness.yml").read_text()
    assert "qec-harness @ " in (root / "requirements.txt").read_text()
    replace(root / "registrations/example/plan.toml", "500_000", "50_000")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "nox", "-s", "register", "accuracy", "report", "gate", "--", "example"]
    subprocess.run(command, cwd=root, env=os.environ | path, check=True, capture_output=True)
    assert "fails-less: holds" in (root / "reports/index.md").read_text()


def test_json_is_alone_on_stdout_even_if_a_decoder_prints(folder):
    write(
        folder,
        {
            "loud.py": (
                "import os\nprint('hi')\nclass D:\n def __init__(s, m): os.write(1, b'hi')\n def decode(s, d): return 0"
            )
        },
    )
    done = cli(folder, "compare", "c.stim", "--decoder", "loud:D", *PLAIN, "--shots", 1000, "--json")
    results = json.loads(done.stdout)
    assert (results["comparisons"][0]["outcome"], results["claims"], "hi" in done.stderr) == ("worse", [], True)
    assert (
        api.compare(folder / "c.stim", ["pymatching"], shots=1000, seed=results["seed"])
        .sets["main"]
        .decoders["pymatching"]
        .failures
        == results["sets"]["main"]["decoders"]["pymatching"]["failures"]
    )


def test_a_decoder_against_itself_is_inconclusive_and_flagged(folder):
    shown = cli(folder, "compare", "c.stim", *PLAIN, *PLAIN, "--shots", 1000).stdout
    assert all(part in shown for part in ("pymatching#2", "inconclusive", "exactly the same", "exploratory"))


def test_compare_can_time(folder, monkeypatch, brief_timing):
    monkeypatch.setattr("harness.workflow.look.Timing", functools.partial(Timing, processes=1))
    results = api.compare(folder / "c.stim", ["pymatching", "pymatching-correlated"], shots=1000, time=True)
    assert [(s.mode, s.basis, s.host) for s in results.speedups] == [
        ("single", "raw", "local"),
        ("batched", "raw", "local"),
    ]
    assert [len(time.us_per_shot) for time in results.times] == [1] * 4


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["compare", "gone.stim", *PLAIN], "gone.stim: cannot read it"),
        (["compare", "c.stim", "--decoder", "pymatchng"], 'Did you mean "pymatching"?'),
        (["compare", "c.stim", "--decoder", "nowhere:D"], "No module named 'nowhere'"),
        (["compare", "c.stim", *PLAIN, "--shots", 0], "number of shots"),
        (["compare", "c.stim", *PLAIN, "--shots", 10**15], "number of shots"),
        (["compare", "c.stim", *PLAIN, "--workers", 0], "number of workers"),
        (["sample", "c.stim", "--shots", 5, "--seed", 1, "--out", "c.stim"], "different files"),
        (["sample", "c.stim", "--shots", 5, "--seed", 1, "--out", "."], "Is a directory"),
        (["register", "x"], "qec-harness init"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(folder, arguments, expected):
    done = cli(folder, *arguments, status=2)
    assert (expected in done.stderr, done.stdout) == (True, "")
    assert (folder / "c.stim").read_text().startswith("QUBIT_COORDS")


@pytest.mark.parametrize(("shots", "compiled"), [(1000, False), (100_000, True)])
def test_only_a_long_comparison_loads_numba_and_the_counts_do_not_show_it(folder, shots, compiled):
    words = ["compare", "c.stim", *PLAIN, "--shots", shots, "--seed", 1, "--json"]
    done = cli(folder, *words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (" numba\n" in done.stderr) == compiled
    shot_bytes = {name: folder / f"{name}.b8" for name in ("out", "obs_out")}
    api.sample(folder / "c.stim", shots=shots, seed=1, **shot_bytes)
    detectors, flips = (np.fromfile(path, np.uint8).reshape(shots, -1) for path in shot_bytes.values())
    matcher = pymatching.Matching(memory(3, 0.01).detector_error_model(decompose_errors=True))
    failures = (matcher.decode_batch(detectors, bit_packed_shots=True) != flips).sum()
    assert json.loads(done.stdout)["sets"]["main"]["decoders"]["pymatching"]["failures"] == failures


def test_help_imports_no_numerical_library(tmp_path):
    done = cli(tmp_path, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "audit" in done.stdout
    assert not [name for name in ("numpy", "pydantic", "stim") if f" {name}\n" in done.stderr]
