"""A registration's status, computed from its evidence."""

from dataclasses import dataclass
from typing import Literal

from harness.errors import Mismatch
from harness.records import base
from harness.records.anchors import GitHubRecord
from harness.registration import chains, github, web
from harness.registration.freeze import Frozen, root_file
from harness.registration.git import Git

Status = Literal["void", "exploratory", "rehearsal", "self-attested", "timestamped", "registered"]

MEANINGS: dict[Status, str] = {
    "void": "a witness came too late, so the freeze shows nothing",
    "exploratory": "a look, with no freeze",
    "rehearsal": "replayable, but not blind",
    "self-attested": "fixed before the shots existed, on the author's word",
    "timestamped": "fixed before the shots existed; other private freezes may exist",
    "registered": "fixed in public before the shots existed",
}


LIMITS: dict[Status, str] = {
    "void": "It does not show that the plan was fixed before its shots could be known.",
    "exploratory": "It does not show that this comparison was the only one tried.",
    "rehearsal": "It does not show that the plan was fixed before anyone could see the shots.",
    "self-attested": "No one but the author vouches for the date of the freeze.",
    "timestamped": "It does not show that this was the only plan frozen for the question.",
    "registered": "GitHub's record is unsigned, so only an online audit confirms it.",
}
"""What each status leaves open."""


def rank(status: Status) -> int:
    return list(MEANINGS).index(status)


@dataclass(frozen=True)
class Witness:
    kind: Literal["commit", "timestamp", "github"]
    name: str
    time: int
    claims: Status
    """The status that it supports if it is in time, for a reader who trusts its source."""
    doubt: str | None = None
    """Why this reader does not."""

    @property
    def shows(self) -> Status:
        return "self-attested" if self.doubt else self.claims

    def reason(self, frozen: Frozen) -> str:
        return f"the {self.name} came {frozen.freeze.round_time - self.time} s before round {frozen.freeze.round}"


@dataclass(frozen=True)
class Standing:
    status: Status
    offline: Status
    """The status without GitHub's record, which is unsigned."""
    reason: str
    witnesses: list[Witness]


def stamped_message(frozen: Frozen) -> bytes:
    return f"qec-harness freeze\ncommit {frozen.commit}\nsha256 {frozen.sha256}\n".encode()


def stamp(frozen: Frozen, number: int, token: bytes) -> Witness:
    """Verify a token from the plan's authority of this number, counted from 1."""
    from harness.registration import timestamps  # cryptography is slow to import

    authority = (frozen.plan.witnesses.timestamps or [])[number - 1]
    roots = timestamps.certificates(frozen.read(root_file(number)), authority.root) if authority.root else []
    time, trusted = timestamps.verify(token, stamped_message(frozen), roots)
    doubt = None if trusted else f"its root is not pinned, nor in {timestamps.TRUST_VARIABLE}"
    return Witness("timestamp", f"token from {authority.url}", time, "timestamped", doubt)


def witnesses(frozen: Frozen) -> list[Witness]:
    registration = frozen.registration
    found = [Witness("commit", "freeze commit", max(frozen.commit_time, frozen.freeze.frozen_at), "self-attested")]
    for number in range(1, len(frozen.plan.witnesses.timestamps or []) + 1):
        if (path := registration.token_file(number)).exists():
            try:
                found.append(stamp(frozen, number, path.read_bytes()))
            except Mismatch as error:
                raise Mismatch(f"{path}: {error}") from None
    if registration.github_file.exists():
        found.append(_pushed(frozen, base.read(GitHubRecord, registration.github_file)))
    return found


def _pushed(frozen: Frozen, record: GitHubRecord) -> Witness:
    path, wanted = frozen.registration.github_file, frozen.plan.witnesses.repository
    if (record.freeze_commit, record.repository) != (frozen.commit, wanted):
        raise Mismatch(
            f"{path}: expected a push of {frozen.commit[:12]} to {wanted}, "
            f"found one of {record.freeze_commit[:12]} to {record.repository}."
        )
    git = Git(frozen.registration.study.root)
    known = git.ask("cat-file", "-e", "--end-of-options", record.push.after) is not None
    if known and not git.contains(record.push.after, frozen.commit):
        raise Mismatch(f"{path}: the pushed tip {record.push.after[:12]} does not hold the freeze commit.")
    return Witness(
        "github",
        f"push to {record.repository}" + ("" if record.public else " (private)"),
        int(record.push.timestamp.timestamp()),
        "registered" if record.public else "self-attested",
        None if record.api == github.api() else f"it is from {record.api}, which is not this GITHUB_API_URL",
    )


def standing(frozen: Frozen) -> Standing:
    freeze, found = frozen.freeze, witnesses(frozen)
    if recorded := [name for name, shots in freeze.plan.sets.items() if shots.recorded]:
        reason = f"the shots of {', '.join(recorded)} were recorded elsewhere, and did not come from the beacon"
        return Standing("rehearsal", "rehearsal", reason, found)
    if not chains.is_pinned(freeze.chain):
        return Standing("rehearsal", "rehearsal", "its chain is not one of drand's pinned chains", found)
    if freeze.plan.beacon.file or found[0].time >= freeze.round_time:
        return Standing("rehearsal", "rehearsal", f"round {freeze.round} was already out at the freeze", found)
    if late := [witness for witness in found if witness.time > freeze.round_time - chains.GAP_S]:
        reason = (
            f"the {late[0].name} is dated {web.utc(late[0].time)}, and had to come by "
            f"{web.utc(freeze.round_time - chains.GAP_S)}, {chains.GAP_S} s before round {freeze.round}"
        )
        return Standing("void", "void", reason, found)
    best = max(found, key=lambda witness: rank(witness.shows))
    offline = max((witness.shows for witness in found if witness.kind != "github"), key=rank)
    return Standing(best.shows, offline, best.reason(frozen), found)
