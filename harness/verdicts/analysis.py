"""The whole analysis of a comparison."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from harness.registration import chains, status, web
from harness.registration.freeze import Freeze, Frozen
from harness.registration.plan import Plan
from harness.registration.plan_timing import Timing
from harness.timing import runs
from harness.verdicts import accuracy, claims, evidence, speed, times, windows
from harness.verdicts.results import Provenance, Results, RunResult, WitnessResult
from harness.verdicts.tally import ALPHA, Tally, pairs_on
from harness.verdicts.windows import Judged


@dataclass(frozen=True)
class Origin:
    """Where the shots came from, and what that lets the results show."""

    name: str
    status: status.Status
    reason: str
    marks: tuple[str, ...] = ()
    provenance: Provenance | None = None
    seed: int | None = None


def marks(freeze: Freeze) -> list[str]:
    found = ["timing only"] if freeze.plan.timing_only else []
    follows, lineage = freeze.plan.follows, freeze.lineage
    if follows and lineage:
        text = {
            "re-test": f"re-test of {follows.registration}, attempt {lineage.attempt}",
            "amendment": (
                f"amendment of {follows.registration}, made "
                f"{'after' if lineage.shots_existed else 'before'} its test shots existed"
            ),
            "held-out": f"held-out fit, on the shots of {follows.registration}",
        }[follows.kind]
        text += f" ({follows.reason})" if follows.reason else ""
        found.append(text + (f"; changed: {', '.join(lineage.changes)}" if lineage.changes else ""))
    return found


def judged_runs(frozen: Frozen) -> list[Judged]:
    loaded = runs.load_all(frozen)
    return [windows.judge(frozen.plan, frozen.freeze.references, frozen.randomness(), run) for run in loaded]


def of_registration(frozen: Frozen) -> Results:
    """Raises `Mismatch` if any record contradicts the freeze or another record."""
    standing, beacon, freeze = status.standing(frozen), frozen.beacon(), frozen.freeze
    provenance = Provenance(
        commit=frozen.commit,
        freeze_sha256=frozen.sha256,
        chain=freeze.plan.beacon.chain,
        round=freeze.round,
        round_time=web.utc(freeze.round_time),
        randomness=beacon and chains.randomness(beacon).hex(),
        witnesses=[WitnessResult(name=witness.name, time=web.utc(witness.time)) for witness in standing.witnesses],
    )
    origin = Origin(freeze.name, standing.status, standing.reason, tuple(marks(freeze)), provenance)
    tallies = {name: evidence.tally(frozen, name) for name in frozen.plan.sets}
    return analyse(frozen.plan, origin, tallies, judged_runs(frozen))


def analyse(plan: Plan, origin: Origin, tallies: dict[str, Tally], judged: list[Judged]) -> Results:
    deciding = windows.deciding(judged)
    speedups = list(speed.speedups(plan, deciding))
    verdicts, comparisons = claims.judge(plan, tallies, speedups)
    if origin.status == "void":
        void = {"verdict": "not established", "reasons": [f"the freeze is void: {origin.reason}"]}
        verdicts = [verdict.model_copy(update=void) for verdict in verdicts]
    claimed = {(found.set, (found.candidate, found.against)) for found in comparisons}
    comparisons += [
        accuracy.comparison(plan, name, pair, tally.tables[pair], ALPHA, None)
        for name, tally in tallies.items()
        for pair in pairs_on(plan, name)
        if pair in tally.tables and (name, pair) not in claimed
    ]
    measured = [
        times.time_of(plan, one, set_name, setting, decoder)
        for set_name, setting in itertools.product(plan.sets, (plan.timing or Timing()).settings())
        for (_, decoder), one in deciding.items()
    ]
    accounts = [
        times.run_result(plan, one, [name for (_, name), first in deciding.items() if first is one]) for one in judged
    ]
    twins = dict.fromkeys(
        f"{c.candidate} and {c.against} fail on exactly the same {c.both_fail:,} shots of {c.set}. "
        "That does not show that they are equal; check that their settings really differ."
        for c in comparisons
        if c.both_fail and not c.only_candidate_fails + c.only_against_fails
    )
    return Results(
        name=origin.name,
        title=plan.title,
        status=origin.status,
        status_reason=origin.reason,
        marks=list(origin.marks),
        provenance=origin.provenance,
        seed=origin.seed,
        sets={name: accuracy.set_result(plan, name, tally) for name, tally in tallies.items()},
        comparisons=comparisons,
        times=[time for time in measured if time],
        speedups=speedups,
        timing_runs=accounts,
        claims=verdicts,
        notes=[*twins, *(note for account in accounts for note in _timing_notes(account))],
    )


def _timing_notes(run: RunResult) -> Iterator[str]:
    name = f"Timing run {run.number} on {run.host}"
    if "pinning" in run.unknown:
        yield f"{name} was unpinned: that system cannot tie a process to a core."
    for last in run.missing:
        yield (
            f"{name} has no time for {last.decoder} on {last.set}, {last.setting}. At its last "
            f"attempt: {'; '.join(last.reasons)}."
        )
    if run.missing:
        yield (
            "If the host was the cause, stop other work, give the run idle cores (taskset), or use longer windows "
            "(timing.shots). A registered verdict rests on the first complete run, so a new one needs a re-test."
        )
