import json
import os
import shutil
from xml.etree import ElementTree

import pytest

from harness import api
from harness.errors import HarnessError
from tests.studies import CLAIM, PLAN, WRAPPER, add, cli, commit, replace, study, with_own, write

FALSE_CLAIM = (
    CLAIM.replace("fewer", "reversed").replace('"correlated"', '"plain"').replace('["plain"]', '["correlated"]')
)
EXEMPT = '[exempt]\n"x/reversed" = "published <as> | failed"\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = study(tmp_path_factory.mktemp("gate"), with_own(PLAN) + FALSE_CLAIM, {"baselines/mine.py": WRAPPER})
    assert api.gate(root=root).exit_status == 3
    api.register("x", root=root)
    assert api.gate(root=root).exit_status == 3
    assert api.run("x", root=root).exit_status == 1
    commit(root)
    return root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def test_a_failed_claim_blocks_until_the_study_exempts_it_and_stays_listed(root, tmp_path):
    environment = os.environ | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    cli(root, "gate", "--junit", "out/gate.xml", status=1)
    cases = ElementTree.parse(root / "out/gate.xml").findall("testsuite/testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [("fewer", "system-out"), ("reversed", "failure")]
    write(root, {"registrations/gate.toml": EXEMPT})
    add(root, "draft", "not a plan yet")
    checks = json.loads(cli(root / "baselines", "gate", "--json", env=environment).stdout)["checks"]
    assert [check["result"] for check in checks] == ["passed", "skipped"]
    assert (
        r"| x | reversed | skipped | Exempt (published \<as\> \| failed), but failed."
        in (tmp_path / "summary.md").read_text()
    )
    assert api.audit(root=root, run_code=True).exit_status == 0


def test_a_lower_status_than_demanded_fails(root):
    write(root, {"registrations/gate.toml": 'status = "timestamped"\n' + EXEMPT})
    found = api.gate(root=root)
    assert (
        found.exit_status,
        "The status is rehearsal, and the gate demands timestamped" in found.checks[0].detail,
    ) == (1, True)
    assert api.gate(root=root, status="rehearsal").exit_status == 0
    with pytest.raises(HarnessError, match='Did you mean "registered"'):
        api.gate(root=root, status="registred")


@pytest.mark.parametrize(
    ("damage", "status"),
    [
        (lambda root: (root / "registrations/x/outcomes/d3/plain.jsonl").unlink(), 1),
        (lambda root: shutil.rmtree(root / "registrations/x"), 3),
        (lambda root: replace(root / "registrations/x/plan.toml", "40_000", "5_000"), 1),
        (lambda root: replace(root / "registrations/x/beacon-record.json", "beacon/1", "beacon/2"), 3),
        (lambda root: shutil.rmtree(root / ".git"), 3),
        (lambda root: shutil.rmtree(root / "reports"), 0),
        (lambda root: write(root, {"baselines/mine.py": "broken since"}), 0),
    ],
)
def test_the_gate_needs_the_evidence_and_nothing_else(root, damage, status):
    write(root, {"registrations/gate.toml": EXEMPT})
    damage(root)
    assert api.gate(root=root).exit_status == status


def test_the_regression_gate_is_red_for_a_worse_decoder_and_green_for_a_refactor(root):
    write(root, {"baselines/mine.py": "# tidied\n" + WRAPPER.replace("self.matcher", "self.graph")})
    shown = cli(root, "gate", "--regression").stdout
    assert all(part in shown for part in ("Regression check on seen shots", "and on the same shots"))
    replace(root / "baselines/mine.py", "correlated=True", "correlated=False")
    assert "new failures" in cli(root, "gate", "--regression", "--junit", "r.xml", status=1).stdout
    assert [c.get("name") for c in ElementTree.parse(root / "r.xml").findall(".//testcase[failure]")] == [
        "correlated on d3"
    ]
    write(root, {"registrations/gate.toml": "regression_margin = 0.5"})
    assert api.regression(root=root).exit_status == 0


def test_pytest_collects_each_claim(root, pytester):
    pytester.runpytest_subprocess(root / "registrations").assert_outcomes(passed=1, failed=1)
    write(root, {"registrations/gate.toml": EXEMPT})
    pytester.runpytest_subprocess(root / "registrations").assert_outcomes(passed=1, xfailed=1)


def test_a_decoder_that_no_longer_runs_has_regressed(root):
    write(root, {"baselines/mine.py": "raise KeyError('oops')"})
    [check] = api.regression(root=root).checks
    assert (check.registration, check.result, "KeyError" in check.detail) == ("x", "failed", True)


@pytest.mark.parametrize(
    ("damage", "status", "expected"),
    [
        (lambda root: shutil.rmtree(root / "registrations/x"), 3, "reports/x/ has no registration behind it"),
        (lambda root: replace(root / "reports/index.md", "| x |", "| invented |"), 1, "which was never frozen"),
        (
            lambda root: (shutil.rmtree(root / "reports/x"), replace(root / "reports/index.md", ": fails", ": holds")),
            1,
            'says "reversed: holds" of x',
        ),
        (
            lambda root: (
                shutil.rmtree(root / "reports/x"),
                replace(root / "reports/index.md", "; reversed: fails", ""),
            ),
            3,
            "does not list the verdicts of x",
        ),
    ],
)
def test_the_audit_of_a_study_covers_its_index(root, damage, status, expected):
    damage(root)
    found = api.audit(root=root, run_code=True)
    assert (found.exit_status, expected in found.checks[-1].detail) == (status, True)


def test_an_exemption_lets_an_unfinished_registration_through_the_audit_but_not_unreplayed_outcomes(root):
    add(root, "unrun", PLAN)
    api.register("unrun", root=root)
    assert api.audit(root=root, run_code=True).exit_status == 3
    write(root, {"registrations/gate.toml": '[exempt]\nunrun = "given up"\nx = "negative"'})
    assert api.audit(root=root, run_code=True).exit_status == 0
    assert api.audit(root=root).exit_status == 3
