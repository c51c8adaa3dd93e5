"""This repository's own studies. Their records are never rewritten, so they also show that old formats still open."""

import json
from pathlib import Path

import pytest

from harness import api
from harness.registration.git import Git
from harness.registration.study import Study
from harness.workflow import published, replay

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.parent.name for path in ROOT.glob("registrations/*/freeze.json"))


@pytest.fixture(autouse=True)
def history():
    for name in NAMES:
        commit = json.loads((ROOT / "registrations" / name / "beacon-record.json").read_text())["freeze_commit"]
        if not Git(ROOT).contains("HEAD", commit):
            pytest.skip("needs a clone with the studies' freeze commits")


def test_the_gate_passes_and_the_index_is_current():
    assert api.gate(root=ROOT).exit_status == 0
    assert published.index(Study(ROOT)).startswith(f"It lists {len(NAMES)} of {len(NAMES)}")


@pytest.mark.parametrize("name", NAMES)
def test_each_study_passes_its_audit(name, monkeypatch):
    monkeypatch.setattr(replay, "_BUDGET_S", 0.0)  # one chunk of each set is decoded again
    monkeypatch.setattr(replay, "_LEAST_CHUNKS", 1)
    checks = api.audit(name, root=ROOT, workers=1).checks
    unsettled = [check for check in checks if check.result in ("failed", "not established")]
    assert [check for check in unsettled if not check.detail.startswith("Cannot replay here")] == []
