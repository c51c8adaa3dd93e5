import json
import shutil

import pytest

from harness import api
from harness.errors import HarnessError
from harness.registration import chains, freeze, web
from harness.registration.study import Study
from tests.services import CHAIN, Clock, relay, serve
from tests.studies import CLAIM, MATCHERS, PLAN, SET, WRAPPER, add, cli, commit, git, replace, study, with_own, write


def frozen(root, name="x"):
    return freeze.require(Study(root).registration(name))


def custom(url, extra=""):
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in CHAIN)
    return (
        f'[beacon]\nchain = "custom"\nendpoints = ["{url}"]\n{extra}\n[beacon.custom]\n{table}\n'
        + SET
        + MATCHERS
        + CLAIM
    )


def test_the_freeze_commit_leaves_other_work_alone(tmp_path):
    root = study(tmp_path, files={"staged.txt": "1", "edited.txt": "1", "gone.txt": "1"})
    commit(root)
    write(root, {"staged.txt": "2", "new.txt": "new", "registrations/x/notes.txt": "private"})
    git(root, "add", "staged.txt", "new.txt")
    git(root, "rm", "gone.txt")
    write(root, {"staged.txt": "3", "edited.txt": "2", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1"})
    (root / ".git/hooks/pre-commit").chmod(0o755)
    replace(root / "registrations/x/plan.toml", "40_000", "50_000")

    def others():
        lines = [line for line in git(root, "status", "--porcelain").splitlines() if "registrations/" not in line]
        return lines, git(root, "diff", "--cached"), git(root, "diff", "--", ".", ":!registrations")

    before = others()
    assert api.register("x", root=root).status == "rehearsal"
    assert others() == before
    touched = git(root, "show", "--format=", "--name-only").splitlines()
    assert {"registrations/x/freeze.json", "registrations/x/plan.toml"} < set(touched)
    assert all(path.startswith("registrations/x/") and "notes" not in path for path in touched)
    head = git(root, "rev-parse", "HEAD")
    api.register("x", root=root)
    assert git(root, "rev-parse", "HEAD") == head == frozen(root).commit


def test_the_freeze_writes_out_defaults_code_and_versions(tmp_path):
    files = {
        "baselines/mine.py": "from baselines import helper\n" + WRAPPER,
        "baselines/helper.py": "",
        "baselines/unused.py": "",
    }
    (tmp_path / "a sub földer").mkdir()
    root = study(tmp_path / "a sub földer", with_own(PLAN) + "[timing]\n", files)
    shutil.move(root / ".git", tmp_path)
    api.register("x", root=root)
    record = json.loads((root / "registrations/x/freeze.json").read_text())
    plan = record["plan"]
    assert (plan["sets"]["d3"]["sampler"], plan["claims"][0]["alpha"], plan["timing"]["max_wait"]) == (
        "portable",
        0.025,
        0.03,
    )
    assert plan["decoders"]["plain"]["options"] == {"correlated": False, "drop_hyperedges": False}
    assert plan["decoders"]["plain"]["sets"]["d3"]["timing_shots"].keys() == {"single", "batched"}
    assert list(frozen(root).freeze.code) == ["baselines/helper.py", "baselines/mine.py"]
    assert "pymatching==" in (root / "registrations/x/frozen/requirements-local.txt").read_text()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("raise KeyError('no weights')", r"being built for d3: KeyError: 'no weights' \(mine.py, line 1\)"),
        (
            "import random\nclass Mine:\n def __init__(s, m): pass\n def decode(s, d): return random.getrandbits(1)",
            "Seed it",
        ),
        ("open('weights.txt')\n" + WRAPPER, r"reads .*weights.txt, which would not be frozen"),
        ("import os\nopen(os.environ['ELSEWHERE'] + '/stray.py')\n" + WRAPPER, "Move or link it into the study"),
        ("import os\nopen(os.environ['ELSEWHERE'] + '/study/baselines/mine.py')\n" + WRAPPER, "by its absolute path"),
        ("import os\n" + WRAPPER.replace("=True", "=os.path.exists('weights.txt')"), "gives other answers on d3"),
        (WRAPPER.replace("pure = True", "decode = lambda self, shot: 1"), "decode_batch on a batch disagree"),
        (WRAPPER.replace("pure = True", "pure, relevant = True, [False] * 36"), "does not declare relevant"),
        (WRAPPER.replace("self.correlated)", "self.correlated)[::-1]"), "declared pure, but"),
        ("import os, sys\nsys.path.append(os.environ['ELSEWHERE'])\nimport stray\n" + WRAPPER, "cannot be frozen"),
    ],
)
def test_a_decoder_that_would_not_replay_is_refused_before_anything_is_frozen(tmp_path, monkeypatch, code, expected):
    write(tmp_path, {"stray.py": ""})
    monkeypatch.setenv("ELSEWHERE", str(tmp_path))
    root = study(tmp_path / "study", with_own(PLAN), {"baselines/mine.py": code, "weights.txt": ""})
    with pytest.raises(HarnessError, match=expected):
        api.register("x", root=root)
    assert sorted(path.name for path in (root / "registrations/x").iterdir()) == ["d3.stim", "plan.toml", "round.json"]
    assert git(root, "rev-list", "--all") == ""


def test_a_failed_commit_leaves_nothing_frozen(tmp_path):
    root = study(tmp_path)
    git(root, "config", "commit.gpgSign", "true")
    git(root, "config", "gpg.program", "false")
    with pytest.raises(HarnessError, match="git failed"):
        api.register("x", root=root)
    assert git(root, "ls-files") == ""
    git(root, "config", "commit.gpgSign", "false")
    assert api.register("x", root=root).status == "rehearsal"


def test_an_interrupted_wait_resumes_on_the_same_round_and_an_unpinned_chain_is_a_rehearsal(tmp_path):
    class Interrupted(Clock):
        def sleep(self, seconds):
            raise KeyboardInterrupt

    clock = Clock()
    with serve(relay(clock)) as url:
        root = study(tmp_path, custom(url))
        with pytest.raises(KeyboardInterrupt):
            api.register("x", root=root, clock=Interrupted())
        first = frozen(root)
        assert 780 <= first.freeze.round_time - first.freeze.frozen_at <= 784
        with pytest.raises(HarnessError, match="has no beacon yet"):
            api.accuracy("x", root=root)
        standing = api.register("x", root=root, clock=clock)
    assert (standing.status, frozen(root).commit, frozen(root).beacon().round) == (
        "rehearsal",
        first.commit,
        first.freeze.round,
    )


def test_the_command_waits_for_a_round_in_real_time(tmp_path):
    clock = web.Clock()
    with serve(relay(clock)) as url:
        root = study(tmp_path, custom(url, f"round = {chains.first_round_from(CHAIN, clock.now() + 4)}"))
        assert "rehearsal" in cli(root, "register", "x").stdout


def test_a_round_too_near_or_wrongly_signed_is_refused(tmp_path):
    near = chains.first_round_from(chains.PINNED["quicknet"], web.Clock().now() + 600)
    root = study(tmp_path, f"[beacon]\nround = {near}\n" + SET + MATCHERS)
    with pytest.raises(HarnessError, match="too soon"):
        api.register("x", root=root)
    add(root, "y", PLAN.replace("[beacon]", '[beacon]\nchain = "default"'))
    with pytest.raises(HarnessError, match=r"round\.json: the signature of round 1000 does not verify"):
        api.register("y", root=root)


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    plan = with_own(PLAN, 'artifacts = [{ path = "big.bin" }]').replace('"pymatching"', '"named"')
    files = {"baselines/mine.py": WRAPPER, "big.bin": "1", "baselines/named.toml": 'use = "pymatching"'}
    root = study(tmp_path_factory.mktemp("registered"), plan, files)
    api.register("x", root=root)
    return root


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("registrations/x/plan.toml", "40_000", "90_000", "plan.toml differs from the freeze"),
        ("registrations/x/d3.stim", "0.01", "0.02", "d3.stim differs from the freeze"),
        ("baselines/mine.py", "correlated=True", "correlated=False", "baselines/mine.py has changed"),
        ("baselines/named.toml", "pymatching", "pymatching-correlated", "settings of plain in baselines/"),
        ("big.bin", "1", "2", "the artifact big.bin: expected"),
    ],
)
def test_drift_stops_a_measurement_and_is_named(registered, tmp_path, path, old, new, expected):
    root = shutil.copytree(registered, tmp_path / "copy")
    replace(root / path, old, new)
    with pytest.raises(HarnessError, match=expected):
        api.accuracy("x", root=root)
    assert not (root / "registrations/x/outcomes").exists()


def test_another_library_version_is_drift_and_other_line_ends_are_not(registered, tmp_path, monkeypatch):
    root = shutil.copytree(registered, tmp_path / "copy")
    with (
        monkeypatch.context() as patch,
        pytest.raises(HarnessError, match=r"(?s)pymatching: frozen at .*, here 0.*pip install -r"),
    ):
        patch.setattr("importlib.metadata.version", lambda _: "0")
        api.accuracy("x", root=root)
    for path in ("registrations/x/plan.toml", "registrations/x/d3.stim", "baselines/mine.py"):
        (root / path).write_bytes((root / path).read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert api.accuracy("x", root=root).claims[0].verdict == "holds"


def test_a_plan_that_changes_while_it_is_tried_is_not_frozen(tmp_path):
    class Editing(api.Progress):
        def say(self, message):
            write(tmp_path, {"registrations/x/plan.toml": PLAN.replace("40_000", "90_000")})

    with pytest.raises(HarnessError, match="changed while the plan was being tried"):
        api.register("x", root=study(tmp_path), progress=Editing())


def test_the_authors_own_files_in_the_folder_survive(tmp_path):
    own = {"frozen/notes.txt": "mine", ".gitignore": "notes.txt"}
    root = study(
        tmp_path, PLAN.replace("round.json", "beacon.json"), {f"registrations/x/{k}": v for k, v in own.items()}
    )
    (root / "registrations/x/round.json").rename(root / "registrations/x/beacon.json")
    api.register("x", root=root)
    assert all((root / "registrations/x" / path).read_text().startswith(text) for path, text in own.items())


def test_a_committed_copy_of_a_registration_can_become_a_new_one(tmp_path):
    root = study(tmp_path, PLAN.replace("sets.d3", "sets.circuit"))
    api.register("x", root=root)
    api.run("x", root=root)
    shutil.copytree(root / "registrations/x", root / "registrations/y")
    commit(root)
    with pytest.raises(HarnessError, match='is a copy of the frozen "x"'):
        api.register("y", root=root)
    shutil.rmtree(root / "registrations/y")
    assert api.gate(root=root).exit_status == 0
    follows = '[follows]\nregistration = "x"\nkind = "amendment"\nreason = "more"\n'
    add(root, "y", follows + PLAN.replace("sets.d3", "sets.circuit").replace("40_000", "50_000"))
    api.register("y", root=root)
    assert api.run("y", root=root).marks[0].endswith("changed: sets.circuit.shots")
    commit(root)
    assert api.audit(root=root).exit_status == 0
