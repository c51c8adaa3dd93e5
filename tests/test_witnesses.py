import contextlib
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes

from harness import api
from harness.errors import HarnessError, Mismatch
from harness.registration import freeze, github, status, timestamps, web
from harness.registration.study import Study
from tests import services
from tests.studies import CLAIM, MATCHERS, SET, add, by_name, commit, git, replace, study

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="the test authority is openssl ts")

BODY = SET + MATCHERS + CLAIM
TOKEN = "ghp_0nlyATestValue"


@pytest.fixture
def world(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        yield services.World(tmp_path, monkeypatch, stack)


def blind(tmp_path, world, **witnesses):
    root = study(tmp_path / "study", world.tables(**witnesses) + BODY)
    git(root, "remote", "add", "origin", world.bare)
    return root


def register(root, world, name="x", **options):
    return api.register(name, root=root, clock=world.clock, **{"yes": True} | options)


@pytest.mark.parametrize(
    ("stamp", "push", "expected", "offline"),
    [
        (False, False, "self-attested", "self-attested"),
        (True, False, "timestamped", "timestamped"),
        (True, True, "registered", "timestamped"),
    ],
)
def test_the_status_follows_the_evidence(tmp_path, world, stamp, push, expected, offline):
    root = blind(tmp_path, world, stamp=stamp, push=push)
    standing = register(root, world)
    assert (standing.status, standing.offline) == (expected, offline)
    assert git(world.bare, "rev-list", "--all") == git(root, "rev-parse", "HEAD") * push


def test_a_study_cannot_vouch_for_its_own_authority_or_github(tmp_path, world, monkeypatch):
    root = blind(tmp_path, world)
    register(root, world)
    frozen = freeze.require(Study(root).registration("x"))
    (tmp_path / "message").write_bytes(status.stamped_message(frozen))
    token = frozen.registration.token_file(1)
    command = ["openssl", "ts", "-verify", "-data", tmp_path / "message", "-in", token, "-CAfile", world.authority.root]
    subprocess.run(command, check=True, capture_output=True)
    monkeypatch.delenv("GITHUB_API_URL")
    assert status.standing(frozen).status == "timestamped"
    monkeypatch.delenv("QEC_HARNESS_TRUSTED_ROOTS")
    assert status.standing(frozen).status == "self-attested"


def test_the_pinned_roots_are_sigstores_and_identrusts():
    assert [root.fingerprint(hashes.SHA256()).hex() for root in timestamps.trusted_roots()] == [
        "2aca8fea5d3ce48b01cc77076293c280e6c23ffe44034757ee7833ca9f45d633",
        "5d56499be4d2e08bcfcad08a3e38723d50503bde706948e42f55603019e528ae",
    ]


def test_a_token_from_another_root_or_for_other_data_is_rejected(tmp_path):
    authority, other = services.Authority(tmp_path / "a"), services.Authority(tmp_path / "b")
    own, others = (timestamps.certificates(a.root.read_bytes(), "") for a in (authority, other))
    with services.serve(authority) as url:
        token = timestamps.fetch(url, b"freeze")
    time, trusted = timestamps.verify(token, b"freeze", own)
    assert (time, trusted) == (pytest.approx(web.Clock().now(), abs=60), False)
    for arguments in [(token, b"other", own), (token, b"freeze", others), (token[:-9], b"freeze", own)]:
        with pytest.raises(Mismatch):
            timestamps.verify(*arguments)


def test_it_shows_what_it_would_push_and_a_no_changes_nothing(tmp_path, world):
    root, shown = blind(tmp_path, world), []
    commit(root, "-m", "An unpushed draft")
    head = git(root, "rev-parse", "HEAD")
    with pytest.raises(HarnessError, match="Nothing was pushed"):
        register(root, world, yes=False, confirm=lambda text: shown.append(text) or False)
    assert all(part in shown[0] for part in ("lab/study", '"main"', head[:7], "d3.stim"))
    assert (
        git(root, "rev-parse", "HEAD"),
        git(root, "status", "--porcelain"),
        git(world.bare, "rev-list", "--all"),
    ) == (head, "", "")
    assert register(root, world, yes=False, confirm=lambda text: shown.append(text) or True).status == "registered"
    assert len(shown) == 2


def test_a_private_repository_shows_less_and_its_token_is_never_written(tmp_path, world, monkeypatch):
    class Log(api.Progress):
        said = ""

        def say(self, message):
            self.said += message

    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    world.github.private, world.github.before, log = True, [(401, {})], Log()
    root = blind(tmp_path, world, stamp=False)
    standing = register(root, world, progress=log)
    assert (standing.status, standing.witnesses[-1].name) == ("self-attested", "push to lab/study (private)")
    assert world.github.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert "HTTP 401" in log.said
    assert TOKEN not in log.said
    assert not [path for path in root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


@pytest.mark.parametrize("late", ["token", "push"])
def test_a_late_witness_voids_the_freeze_and_it_stays_listed(tmp_path, world, monkeypatch, late):
    if late == "token":  # the author's clock is behind, so the round is nearer than it seems
        world.clock.offset = -400
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(world.clock.now())} +0000")
    else:
        world.github.delay = 400
    root = blind(tmp_path, world)
    with pytest.raises(Mismatch, match=f"void: the {late}"):
        register(root, world)
    with pytest.raises(Mismatch, match="void"):
        api.accuracy("x", root=root)
    assert api.report("x", root=root).claims[0].verdict == "not established"
    assert "| void |" in (root / "reports/index.md").read_text()
    assert api.gate(root=root).exit_status == 1


def test_a_failed_push_can_be_resumed_and_is_not_made_too_late(tmp_path, world):
    root = blind(tmp_path, world)
    git(root, "remote", "set-url", "origin", tmp_path / "nowhere")
    with pytest.raises(HarnessError, match="The freeze stands"):
        register(root, world)
    git(root, "remote", "set-url", "origin", world.bare)
    late = shutil.copytree(root, tmp_path / "late")
    world.clock.offset = 300
    assert register(late, world).status == "timestamped"
    assert git(world.bare, "rev-list", "--all") == ""
    git(late, "push", "origin", "main")
    assert register(late, world).status == "timestamped"
    git(world.bare, "update-ref", "-d", "refs/heads/main")
    world.clock.offset, world.github.rows = 0, []
    commit(root)  # the pushed tip is now a descendant of the freeze
    assert register(root, world).status == "registered"


def test_an_authority_that_stays_down_lowers_the_status(tmp_path, world):
    with services.serve(lambda _: (503, {})) as url:
        root = study(tmp_path / "study", world.tables(push=False).replace(world.tsa, url) + BODY)
        assert register(root, world).status == "self-attested"


def test_githubs_record_is_checked_only_online(tmp_path, world):
    root = blind(tmp_path, world)
    register(root, world)
    world.github.requests.clear()
    offline = by_name(api.audit("x", root=root))
    assert "timestamped, and registered as claimed" in offline["witnesses"].detail
    assert (offline["GitHub's record"].result, world.github.requests) == ("skipped", [])
    assert by_name(api.audit("x", root=root, online=True))["GitHub's record"].result == "passed"
    replace(root / "registrations/x/witnesses/github.json", '"timestamp": "2', '"timestamp": "1')
    assert by_name(api.audit("x", root=root, online=True))["GitHub's record"].result == "failed"


def test_retests_amendments_held_out_fits_and_abandoned_freezes_are_listed(tmp_path, world):
    def follow(name, kind, body=BODY, tables=None):
        add(root, name, f'[follows]\nregistration = "x"\nkind = "{kind}"\nreason = "why"\n' + (tables or quiet) + body)
        return register(root, world, name)

    quiet, changed = world.tables(stamp=False, push=False), BODY.replace("40_000", "50_000")
    root = blind(tmp_path, world, stamp=False, push=False)
    register(root, world)
    same_round = quiet.replace(
        "[beacon]", f"[beacon]\nround = {freeze.require(Study(root).registration('x')).freeze.round}"
    )
    with pytest.raises(HarnessError, match=r"these differ: sets\.d3\.shots"):
        follow("again", "re-test", changed)
    with pytest.raises(HarnessError, match="fresh round"):
        follow("again", "re-test", tables=same_round)
    follow("again", "re-test")
    follow("amended", "amendment", changed)
    assert follow("fitted", "held-out", tables=same_round).status == "rehearsal"
    shutil.rmtree(root / "registrations/x")
    api.report("again", root=root)
    rows = {line.split(" | ")[0][2:]: line for line in (root / "reports/index.md").read_text().splitlines()}
    assert all(part in rows["x"] for part in ("abandoned", "attempt 1 of 2"))
    assert "attempt 2 of 2; re-test of x" in rows["again"]
    assert "made after its test shots existed (why); changed: sets.d3.shots" in rows["amended"]
    assert "held-out fit" in rows["fitted"]
    assert "abandoned" in api.gate("x", root=root).checks[0].detail


@pytest.fixture
def activity(monkeypatch):
    fake = services.GitHub(None, services.Clock())
    with services.serve(fake) as url:
        monkeypatch.setenv("GITHUB_API_URL", url)
        yield fake


def find(activity):
    return github.GitHub("lab/study", activity.clock).find_push("refs/heads/main", "f", {"f", "child"}.__contains__)


def test_the_earliest_push_is_found_across_pages(activity):
    for ago, after in zip(range(70, 0, -10), ["old", "child", "old", "f", "x", "y", "z"], strict=True):
        activity.record(after, ago=ago)
    assert find(activity).push.id == 2**33 + 1


def test_rate_limits_are_waited_out_and_renames_followed(activity):
    activity.record("f", "branch_creation")
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(activity.clock.now()) + 47)}
    moved = {"Location": "/repos/lab/study/activity?ref=refs/heads/main"}
    activity.before = [
        (429, {}, {"retry-after": "7"}),
        (403, {}, reset),
        (403, {"message": "rate limit"}),
        (301, {}, moved),
    ]
    assert find(activity).push.activity_type == "branch_creation"
    assert activity.clock.slept == [7, pytest.approx(40, abs=10), 60]
    activity.before = [(429, {}, {"retry-after": "3000"})]
    with pytest.raises(web.Unreachable, match="rate limit lasts until"):
        find(activity)


@pytest.mark.parametrize(("code", "header"), [(302, "Location"), (200, "Link")])
def test_the_token_follows_no_link_to_another_server(activity, monkeypatch, code, header):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    seen = []
    with services.serve(lambda request: seen.append(request) or (200, [])) as other:
        activity.before = [(code, [], {header: other if header == "Location" else f'<{other}>; rel="next"'})]
        with pytest.raises(web.Unreachable, match="another server"):
            find(activity)
    assert not seen


@pytest.mark.parametrize(
    ("remote", "repository"),
    [
        ("git@github.com:lab/study.git", "lab/study"),
        ("https://user:secret@github.com/lab/my.study/", "lab/my.study"),
        ("ssh://git@ssh.github.com:443/lab/study.git", "lab/study"),
        ("https://github.com.example/lab/study", None),
        ("/srv/git/github.com/lab/study", None),
    ],
)
def test_remotes_on_github_are_recognised(remote, repository):
    assert github.repository_of(remote) == repository
