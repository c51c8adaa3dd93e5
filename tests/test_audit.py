"""A finished study, tampered with in many ways. The audit must catch and name each."""

import contextlib
import gzip
import hashlib
import json
import os
import shutil

import pytest

from harness import api, files
from harness.errors import HarnessError
from harness.registration import chains
from tests import services
from tests.studies import (
    CLAIM,
    MATCHERS,
    PLAN,
    SET,
    TIMING,
    WRAPPER,
    by_name,
    cli,
    commit,
    git,
    replace,
    study,
    with_own,
    write,
)

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="the test authority is openssl ts")

X, RUN = "registrations/x", "timing/x/local/run-1"
MANIFEST, MINE, PLAIN = f"{X}/manifests/d3.jsonl", f"{X}/outcomes/d3/correlated.jsonl", f"{X}/outcomes/d3/plain.jsonl"

# It reads its weights, and crashes once in timing, so that the study has a rejected attempt.
CODE = """
import os, pathlib
WEIGHTS = pathlib.Path("baselines/weights.txt").read_text() + pathlib.Path("large.bin").read_text()
if os.path.exists(os.environ.get("CRASH_ONCE", "")):
    os.remove(os.environ["CRASH_ONCE"])
    os._exit(7)
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        world = services.World(folder, patch, stack)
        own = with_own(MATCHERS, 'sources = ["baselines/*.txt"]\nartifacts = [{ path = "large.bin" }]')
        plan = world.tables() + SET.replace("40_000", "100_000") + own + CLAIM + TIMING + 'modes = ["single"]'
        root = study(
            folder / "study",
            plan,
            {"baselines/mine.py": CODE + WRAPPER, "baselines/weights.txt": "1\n", "large.bin": "2"},
        )
        git(root, "remote", "add", "origin", world.bare)
        api.register("x", root=root, yes=True, clock=world.clock)
        api.accuracy("x", root=root)
        (folder / "crash").touch()
        patch.setenv("CRASH_ONCE", str(folder / "crash"))
        results = api.run("x", root=root)
        assert (results.status, len(results.timing_runs[0].rejected)) == ("registered", 1)
        commit(root)
        environment = {name: os.environ[name] for name in ("GITHUB_API_URL", "QEC_HARNESS_TRUSTED_ROOTS")}
    return root, environment


@pytest.fixture
def root(finished, tmp_path, monkeypatch):
    monkeypatch.setitem(chains.PINNED, "quicknet", services.CHAIN)
    for name, value in finished[1].items():
        monkeypatch.setenv(name, value)
    return shutil.copytree(finished[0], tmp_path / "study")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def edit_json(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def edit_rows(path, change, *, reseal=True):
    header, *rows, seal = map(json.loads, path.read_text().splitlines())
    change(rows)
    body = "".join(json.dumps(row) + "\n" for row in [header, *rows])
    path.write_text(body + json.dumps({"sha256": sha256(body.encode())} if reseal else seal) + "\n")


def edit_run(root, change):
    """Change the run's list of heats, and number and seal them again."""
    paths = sorted((root / RUN).glob("heat-*.json"))
    heats = [json.loads(path.read_text()) for path in paths]
    change(heats)
    for path in paths:
        path.unlink()
    for path, heat in zip(paths, heats, strict=False):
        path.write_text(json.dumps(heat))
    sealed = {path.name: sha256(path.read_bytes()) for path in (root / RUN).iterdir() if path.name != "complete.json"}
    edit_json(root / RUN / "complete.json", lambda seal: seal.update(files=sealed))


def plain_window(heats):
    return next(window["measured"] for window in heats[0]["windows"] if window["decoder"] == "plain")


def edit_gzip(path, old, new):
    text = gzip.decompress(path.read_bytes()).decode()
    assert old in text
    path.write_bytes(gzip.compress(text.replace(old, new, 1).encode()))


def freeze_again(root, change=lambda freeze: None):
    """Recompute every hash of the freeze, and make a new history in which it was always so."""

    def rehash(freeze):
        change(freeze)
        freeze["files"] = {path: sha256((root / X / path).read_bytes()) for path in freeze["files"]}

    edit_json(root / X / "freeze.json", rehash)
    git(root, "checkout", "--orphan", "forged")
    git(root, "add", "--all")
    git(root, "rm", "-r", "--cached", f"{X}/beacon-record.json", f"{X}/witnesses")
    git(root, "commit", "-m", "Freeze x")
    for path in ("beacon-record.json", "witnesses/github.json"):
        edit_json(root / X / path, lambda record: record.update(freeze_commit=git(root, "rev-parse", "HEAD")))


def squash(root):
    git(root, "checkout", "--orphan", "squashed")
    commit(root)


def another_round(record, keep_number):
    number = record["beacon"]["round"]
    record["beacon"] = services.signed(number + 1) | ({"round": number} if keep_number else {})


def backdate_token(root):
    token = (root / X / "witnesses/timestamp-1.tsr").read_bytes()
    year = token.index(b"\x18\x0f20") + 2
    (root / X / "witnesses/timestamp-1.tsr").write_bytes(
        token[: year + 13] + bytes([token[year + 13] ^ 1]) + token[year + 14 :]
    )


def drop_last_chunk(root):
    for path in (MANIFEST, MINE, PLAIN):
        edit_rows(root / path, list.pop)


def swap_in_other_shots(root):
    for path in (MANIFEST, MINE, PLAIN):
        edit_rows(root / path, lambda rows: rows[3].update(sha256="0" * 64))


def swap_decoders(root):
    mine, plain = (
        [json.loads(line) for line in (root / path).read_text().splitlines()[1:-1]] for path in (MINE, PLAIN)
    )
    edit_rows(root / MINE, lambda rows: rows.__setitem__(slice(None), plain))
    edit_rows(root / PLAIN, lambda rows: rows.__setitem__(slice(None), mine))


def add_failure(rows):
    rows[7]["wrong"][0] = sorted({*rows[7]["wrong"][0], min(set(range(5000)) - set(rows[7]["wrong"][0]))})


# Each is made, and then left as it is in the working tree or committed on top.
EDITS = {
    "plan": (lambda r: replace(r / X / "plan.toml", "100_000", "90_000"), "freeze and history", "plan.toml differs"),
    "circuit": (lambda r: replace(r / X / "d3.stim", "0.01", "0.02"), "freeze and history", "d3.stim differs"),
    "frozen faults": (
        lambda r: edit_gzip(r / X / "frozen/sets/d3/faults.dem.gz", "(0.0", "(0.1"),
        "freeze and history",
        "faults.dem.gz differs",
    ),
    "weights": (
        lambda r: write(r, {f"{X}/frozen/code/baselines/weights.txt": "9"}),
        "freeze and history",
        "weights.txt differs",
    ),
    "decoder code": (
        lambda r: replace(r / X / "frozen/code/baselines/mine.py", "=True", "=False"),
        "freeze and history",
        "mine.py differs",
    ),
    "frozen level": (
        lambda r: replace(r / X / "freeze.json", "0.025", "0.25"),
        "freeze and history",
        "freeze.json differs",
    ),
    "second freeze": (
        lambda r: (replace(r / X / "freeze.json", "0.025", "0.25"), commit(r)),
        "freeze and history",
        "was changed in",
    ),
    "squashed history": (squash, "freeze and history", "git merge -s ours"),
    "outcome, committed": (
        lambda r: (edit_rows(r / MINE, lambda rows: rows[0]["wrong"][0].pop()), commit(r)),
        "freeze and history",
        "correlated.jsonl was committed in",
    ),
    "timing run, deleted": (
        lambda r: (shutil.rmtree(r / RUN), commit(r)),
        "freeze and history",
        "has been deleted since",
    ),
    "witness, deleted": (
        lambda r: (r / X / "witnesses/timestamp-1.tsr").unlink(),
        "freeze and history",
        "timestamp-1.tsr was committed",
    ),
    "count in results.json": (
        lambda r: edit_json(r / "reports/x/results.json", lambda d: d["comparisons"][0].update(both_fail=1)),
        "report",
        "comparisons[0].both_fail",
    ),
    "p in results.json": (
        lambda r: edit_json(r / "reports/x/results.json", lambda d: d["comparisons"][0].update(p_value=1e-300)),
        "report",
        "p_value",
    ),
    "number in report.md": (
        lambda r: replace(r / "reports/x/report.md", "100,000", "900,000"),
        "report",
        "report.md does not follow",
    ),
    "verdict in the index": (lambda r: replace(r / "reports/index.md", "holds", "fails"), "report", "index.md"),
    "time in the export": (
        lambda r: edit_json(r / "reports/x/benchmark.json", lambda d: d["benchmarks"][0]["stats"].update(mean=1e-9)),
        "report",
        "stats.mean",
    ),
    "frozen faults, rehashed": (
        lambda r: (edit_gzip(r / X / "frozen/sets/d3/faults.dem.gz", "(0.0", "(0.1"), freeze_again(r)),
        "error models",
        "not those of its circuit",
    ),
    "decoders' model, rehashed": (
        lambda r: (edit_gzip(r / X / "frozen/sets/d3/model.dem.gz", "(0.0", "(0.1"), freeze_again(r)),
        "error models",
        "decoders' error model",
    ),
    "frozen circuit, rehashed": (
        lambda r: (edit_gzip(r / X / "frozen/sets/d3/circuit.stim.gz", "0.01", "0.02"), freeze_again(r)),
        "error models",
        "not the file that the plan names",
    ),
    "size, rehashed": (
        lambda r: freeze_again(r, lambda f: f["plan"]["sets"]["d3"].update(shots=5)),
        "freeze and history",
        "differ at sets.d3.shots",
    ),
    "level, rehashed": (
        lambda r: freeze_again(r, lambda f: f["plan"]["claims"][0].update(alpha=0.4)),
        "witnesses",
        "not a token for this freeze",
    ),
    "weights, rehashed": (
        lambda r: (write(r, {f"{X}/frozen/code/baselines/weights.txt": "9"}), freeze_again(r)),
        "witnesses",
        "not a token for this freeze",
    ),
}

# Each is made, the report is written again, and the records' commit is amended, so history shows nothing.
FORGERIES = {
    "round": (
        lambda r: edit_json(r / X / "beacon-record.json", lambda d: another_round(d, False)),
        "beacon",
        "expected round",
    ),
    "signature": (
        lambda r: edit_json(r / X / "beacon-record.json", lambda d: another_round(d, True)),
        "beacon",
        "does not verify",
    ),
    "token's time": (backdate_token, "witnesses", "timestamp-1.tsr"),
    "push's time": (
        lambda r: replace(r / X / "witnesses/github.json", '"timestamp": "2', '"timestamp": "3'),
        "gap before the round",
        "void",
    ),
    "push's repository": (
        lambda r: replace(r / X / "witnesses/github.json", "lab/study", "lab/other"),
        "witnesses",
        "found one of",
    ),
    "seed": (lambda r: edit_rows(r / MANIFEST, lambda rows: rows[2].update(seed=2**62)), "seeds", "Chunk 2"),
    "chunk hash": (
        lambda r: edit_rows(r / MANIFEST, lambda rows: rows[2].update(sha256="0" * 64)),
        "outcome records",
        "chunk 2",
    ),
    "chunk hash, everywhere": (swap_in_other_shots, "chunk hashes", "chunk 3 of d3"),
    "dropped chunk": (lambda r: edit_rows(r / MINE, lambda rows: rows.pop(4)), "outcome records", "chunk 4"),
    "dropped last chunk, everywhere": (drop_last_chunk, "seeds", "expected 20 chunks, found 19"),
    "outcome, unsealed": (
        lambda r: edit_rows(r / MINE, lambda rows: rows[5]["wrong"][0].pop(), reseal=False),
        "outcome records",
        "was edited",
    ),
    "candidate's failure removed": (
        lambda r: edit_rows(r / MINE, lambda rows: rows[5]["wrong"][0].pop()),
        "outcomes",
        "correlated on chunk 5",
    ),
    "baseline's failure added": (lambda r: edit_rows(r / PLAIN, add_failure), "outcomes", "plain on chunk 7"),
    "decoders swapped": (swap_decoders, "outcomes", "differ"),
    "outcomes renamed": (lambda r: shutil.copy(r / MINE, r / PLAIN), "outcome records", "expected decoder plain"),
    "attempt deleted": (lambda r: (r / RUN / "heat-0001.json").unlink(), "timing windows", "heat-0001.json"),
    "attempt dropped, resealed": (
        lambda r: edit_run(r, lambda heats: heats.pop(0)),
        "timing windows",
        "expected attempt 1",
    ),
    "replacement dropped, resealed": (lambda r: edit_run(r, list.pop), "timing windows", "lacks attempt 2"),
    "attempt relabelled": (
        lambda r: edit_run(r, lambda heats: heats[1].update(attempt=1)),
        "timing windows",
        "found attempt 1",
    ),
    "good window called bad": (
        lambda r: edit_run(r, lambda heats: plain_window(heats).update(cpu_ns=10**12)),
        "timing windows",
        "heat 2: expected",
    ),
    "time changed": (
        lambda r: edit_run(r, lambda heats: plain_window(heats).update(slice_ns=[1000])),
        "timing windows",
        "latencies of plain",
    ),
    "run renumbered": (lambda r: (r / RUN).rename(r / RUN.replace("run-1", "run-2")), "timing windows", "holds run 1"),
}


def forge(root):
    commit(root, "--amend")
    with contextlib.suppress(HarnessError):
        api.report("x", root=root)
    commit(root, "--amend")


@pytest.mark.parametrize("name", EDITS | FORGERIES)
def test_tampering_is_caught_and_named(root, name):
    tamper, check, expected = (EDITS | FORGERIES)[name]
    tamper(root)
    if name in FORGERIES:
        forge(root)
    found = api.audit("x", root=root, full=True, run_code=True, workers=1)
    first = next(one for one in found.checks if one.result == "failed")
    assert (found.exit_status, first.name.partition(". ")[2]) == (1, check)
    assert expected in first.detail


def test_the_untouched_study_passes_from_a_clone_with_other_line_ends_and_later_work(root, tmp_path, monkeypatch):
    write(root, {"baselines/mine.py": "raise SystemExit('rewritten since')"})
    commit(root)
    git(tmp_path, "clone", "-c", "core.autocrlf=true", root, "ein anderer Ordner é")
    clone = tmp_path / "ein anderer Ordner é"
    assert b"\r\n" in (clone / "reports/x/report.md").read_bytes()
    monkeypatch.setenv("LC_ALL", "C")
    found = api.audit(root=clone, full=True, run_code=True, fresh=True)
    assert [check.name for check in found.checks if check.result != "passed"] == ["4. GitHub's record"]
    assert api.gate(root=clone, status="registered").exit_status == 0


def test_the_command_passes_a_clone_under_another_locale(tmp_path):
    root = study(tmp_path / "study", 'title = "Größe ≤ 3"\n' + PLAN)
    api.register("x", root=root)
    api.run("x", root=root)
    commit(root)
    git(tmp_path, "clone", "-c", "core.autocrlf=true", root, "other")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "Asia/Tokyo"}
    assert "Audit: passed" in cli(tmp_path / "other", "audit", "--full", "--run-code", env=ascii_only).stdout


def test_no_code_of_the_study_runs_unasked(root, tmp_path, monkeypatch):
    (tmp_path / "canary").touch()
    monkeypatch.setenv("CRASH_ONCE", str(tmp_path / "canary"))
    write(root, {"pymatching.py": CODE, "numpy.py": CODE})
    monkeypatch.chdir(root)
    found = api.audit("x", fresh=True)
    assert (found.exit_status, (tmp_path / "canary").exists()) == (3, True)
    assert all(
        part in by_name(found)["outcomes"].detail
        for part in ("correlated was not replayed", "--run-code", "plain decoded")
    )


def test_other_weights_in_place_of_an_artifact_are_named_and_not_run(root):
    write(root, {"large.bin": "3"})
    found = api.audit("x", root=root, run_code=True)
    assert (found.exit_status, "the artifact large.bin: expected" in by_name(found)["outcomes"].detail) == (3, True)


def test_a_sample_states_its_chance_and_looks_closer_at_favourable_shots(root, monkeypatch):
    monkeypatch.setattr("harness.workflow.replay._BUDGET_S", -1)
    assert "one forged chunk was 20%" in by_name(api.audit("x", root=root, run_code=True))["outcomes"].detail
    monkeypatch.setattr("harness.workflow.replay.Replay._again", lambda *_: (0, 20))
    monkeypatch.setattr("harness.workflow.replay._BUDGET_S", 600)
    monkeypatch.setattr("harness.workflow.replay._MOST_FAVOURABLE", 10**6)
    edit_rows(root / PLAIN, add_failure)
    forge(root)
    assert "plain succeeds on shot" in by_name(api.audit("x", root=root, run_code=True))["outcomes"].detail


def test_fresh_shots_expose_a_false_rate(root):
    edit_rows(root / MINE, lambda rows: [row.update(wrong=[row["wrong"][0][::2]]) for row in rows])
    forge(root)
    found = by_name(api.audit("x", root=root, run_code=True, fresh=True))["fresh shots"]
    assert (found.result, found.detail.startswith("correlated on d3")) == ("failed", True)


def test_other_bytes_under_another_library_cannot_be_replayed_rather_than_differ(root, monkeypatch):
    edit_rows(root / PLAIN, add_failure)
    forge(root)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "99")
    found = api.audit("x", root=root, full=True, run_code=True)
    assert (found.exit_status, by_name(found)["outcomes"].detail.startswith("Cannot replay here")) == (3, True)


def test_a_shallow_clone_and_a_squash_get_remedies_that_work(root, tmp_path):
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    [check] = api.audit("x", root=tmp_path / "shallow").checks
    assert (check.result, "git fetch --unshallow" in check.detail) == ("not established", True)
    git(tmp_path / "shallow", "fetch", "--unshallow")
    assert api.gate(root=tmp_path / "shallow").exit_status == 0
    squash(root)
    [check] = api.gate(root=root).checks
    git(root, *check.detail.rpartition("with: git ")[2].split(), "--no-edit")
    assert api.gate(root=root).exit_status == 0


def test_records_that_came_in_with_a_merge_are_written_once_too(root):
    git(root, "reset", "HEAD~")
    git(root, "branch", "side", git(root, "commit-tree", "-p", "HEAD", "-m", "side", "HEAD^{tree}"))
    git(root, "merge", "--no-commit", "--no-ff", "side")
    commit(root)
    assert api.gate(root=root).exit_status == 0
    shutil.rmtree(root / RUN)
    commit(root)
    assert "has been deleted since" in api.gate(root=root).checks[0].detail


def test_a_status_that_rests_on_a_root_the_auditor_does_not_trust_is_not_checkable(root, monkeypatch):
    monkeypatch.delenv("QEC_HARNESS_TRUSTED_ROOTS")
    assert api.audit(root=root, run_code=True).exit_status == 0
    monkeypatch.delenv("GITHUB_API_URL")
    found = api.audit(root=root, run_code=True)
    assert (found.exit_status, "where it is self-attested" in by_name(found)["report"].detail) == (3, True)


@pytest.mark.parametrize("fault", ["absolute path", "artifact without a hash"])
def test_a_freeze_that_reaches_out_of_its_folder_or_leaves_a_file_open_is_refused(tmp_path, fault):
    root, target = study(tmp_path / "s"), tmp_path / "written"
    api.register("x", root=root)
    folder = root / "registrations/x"
    (folder / "beacon-record.json").unlink()
    if fault == "absolute path":
        write(folder, {f"frozen/code/{target}": ""})
        edit_json(folder / "freeze.json", lambda d: d["files"].update({f"frozen/code/{target}": files.sha256(b"")}))
    else:
        edit_json(folder / "freeze.json", lambda d: d["plan"]["decoders"]["plain"].update(artifacts=[{"path": "w"}]))
    commit(root, "--amend")
    assert "register would have refused" in api.audit(root=root).checks[0].detail
    assert not target.exists()
