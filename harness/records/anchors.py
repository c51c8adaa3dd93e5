"""What ties a freeze to a time: its witnesses, and the beacon round that came after them."""

from typing import Literal

from pydantic import AwareDatetime

from harness.records.base import Record


class Round(Record):
    round: int
    signature: str
    previous_signature: str | None = None


class BeaconRecord(Record):
    format: Literal["qec-harness/beacon/1"] = "qec-harness/beacon/1"
    freeze_commit: str
    beacon: Round


class Push(Record):
    """A row of GitHub's activity list."""

    id: int
    ref: str
    after: str
    timestamp: AwareDatetime
    activity_type: str


class GitHubRecord(Record):
    format: Literal["qec-harness/github/1"] = "qec-harness/github/1"
    freeze_commit: str
    api: str
    repository: str
    public: bool
    push: Push
