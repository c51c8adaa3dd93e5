"""This repository's own study. Its records are never rewritten, so they also show that old formats still open."""

import json
from pathlib import Path

import pytest

from harness import api
from harness.registration.git import Git

ROOT = Path(__file__).parents[1]


def test_the_committed_study_passes_its_gate_and_its_audit():
    commit = json.loads((ROOT / "registrations/matching/beacon-record.json").read_text())["freeze_commit"]
    if not Git(ROOT).contains("HEAD", commit):
        pytest.skip("needs a clone with the study's freeze commit")
    assert api.gate(root=ROOT).exit_status == 0
    unsettled = [check for check in api.audit(root=ROOT).checks if check.result in ("failed", "not established")]
    assert [check for check in unsettled if not check.detail.startswith("Cannot replay here")] == []
