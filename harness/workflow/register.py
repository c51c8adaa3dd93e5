"""`register`: freeze, witness, wait for the round, record the beacon. Each step is skipped once done."""

from collections.abc import Sequence
from pathlib import Path

from harness import files
from harness.errors import HarnessError, Mismatch
from harness.progress import SILENT, Progress
from harness.records import base
from harness.records.anchors import BeaconRecord
from harness.registration import chains, drand, freeze, inputs, status, web
from harness.registration.freeze import Frozen
from harness.registration.git import Git
from harness.registration.status import Standing
from harness.registration.study import Registration, Study
from harness.workflow import freezing, witnessing
from harness.workflow.draft import Draft, beacon_file, choose_host
from harness.workflow.witnessing import Confirm


def register(
    name: str,
    *,
    root: Path | str = ".",
    host: str | None = None,
    yes: bool = False,
    confirm: Confirm = lambda _: False,
    endpoints: Sequence[str] = (),
    clock: web.Clock | None = None,
    progress: Progress = SILENT,
) -> Standing:
    """Freeze a plan in a commit of its own and tie it to a drand round. It is safe to interrupt and repeat.

    Nothing is pushed unless `yes` is set or `confirm` agrees. `endpoints` replaces the plan's relays.
    """
    registration, clock = Study.find(root).registration(name), clock or web.Clock()
    agree: Confirm = (lambda _: True) if yes else confirm
    with files.exclusive(registration.folder):
        frozen = freeze.find(registration)
        if frozen is None:
            frozen = _freeze(registration, host, agree, clock, progress)
            agree = lambda _: True  # noqa: E731 - the push was agreed to before the freeze
            progress.say(f"Froze {registration.name} in commit {frozen.commit[:12]}.")
        witnessing.gather(frozen, agree, clock, progress)
        standing = require_valid(frozen)
        if frozen.beacon() is None:
            number, relays = frozen.freeze.round, endpoints or frozen.plan.beacon.endpoints or ()
            beacon = beacon_file(registration, frozen.plan) or drand.wait_for(
                frozen.freeze.chain, number, relays, clock, progress
            )
            base.write(registration.beacon_file, BeaconRecord(freeze_commit=frozen.commit, beacon=beacon))
            progress.say(f"Verified and recorded round {number}.")
    return standing


def require_valid(frozen: Frozen) -> Standing:
    standing = status.standing(frozen)
    if standing.status == "void":
        name = frozen.registration.name
        raise Mismatch(f"The freeze of {name} is void: {standing.reason}. It stays listed; register a re-test of it.")
    return standing


def _freeze(
    registration: Registration, host: str | None, confirm: Confirm, clock: web.Clock, progress: Progress
) -> Frozen:
    git = Git(registration.study.root)
    if not git.is_repository():
        raise HarnessError(f"{git.root} is not in a git repository, and a freeze is a commit. Run: git init")
    for path in registration.in_the_way():
        raise HarnessError(f"{path} lies where this registration's records go. Move it away first.")
    draft = Draft.of(registration)
    here = choose_host(draft.plan, host)
    due = chains.time_of(chains.chain_of(draft.plan.beacon), freezing.round_of(draft, clock.now()))
    witnesses = witnessing.settle(
        draft.plan, git, blind=draft.beacon is None and due > clock.now() and not draft.recorded
    )
    stored = {other: draft.stored_survey(other) for other in draft.plan.hosts if other != here}
    surveys = {name: stored.get(name) or draft.survey(here, progress) for name in draft.plan.hosts}
    if witnesses.github:
        circuits = inputs.named(draft.plan) + [f"the recorded shots of {name}" for name in draft.recorded]
        code = sorted({path for found in surveys.values() for path in found.code})
        witnessing.ask_to_push(witnesses, git, confirm, circuits + code)
    return freezing.commit(draft, draft.plan.model_copy(update={"witnesses": witnesses}), surveys, clock)
