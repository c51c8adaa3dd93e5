"""`check`: everything that can be learnt about a plan before it is frozen."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from harness.accuracy.pool import Pool
from harness.accuracy.trial import Speed
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.records import base
from harness.records.base import Record
from harness.registration.plan import Claim, Plan
from harness.registration.study import Study
from harness.stats import power
from harness.stats.paired import Table
from harness.timing import schedule
from harness.verdicts.tally import Pair, Tally
from harness.workers.process import Code
from harness.workflow import jobs, survey
from harness.workflow.defaults import with_timing_shots
from harness.workflow.draft import Draft, choose_host
from harness.workflow.survey import Speeds

_PILOT_S = 10.0
_PILOT_SHOTS = 1_000_000
_PROCESS_START_S = 0.7
_NO_WORK = Speed(0, 0, 0, pure=True)


class Power(Record):
    claim: str
    set: str
    candidate: str
    against: str
    pilot_shots: int
    only_candidate_fails: int
    only_against_fails: int
    planned_shots: int
    power: float
    shots_needed: int | None
    """For the wanted power; the cap, in a sequential design. None if the pilot gives the claim no support."""


class Checked(Record):
    name: str
    host: str
    samplers: dict[str, str]
    speeds: Speeds
    code: list[str]
    wanted_power: float
    powers: list[Power]
    accuracy_core_seconds: float
    timing_seconds: float


def check(
    name: str,
    *,
    root: Path | str = ".",
    host: str | None = None,
    wanted_power: float = 0.9,
    pilot: int | None = None,
    progress: Progress = SILENT,
) -> Checked:
    """Validate a plan, try its decoders, and estimate its power and its time from development shots.

    With several hosts, it also stores this host's versions for `register` to freeze.
    """
    if not 0.5 <= wanted_power <= 0.999:
        raise HarnessError(f"The power must be from 0.5 to 0.999, not {wanted_power}.")
    draft = Draft.of(Study.find(root).registration(name))
    host = choose_host(draft.plan, host)
    found = draft.survey(host, progress)
    if len(draft.plan.hosts) > 1 and not draft.registration.freeze_file.exists():
        base.write(draft.registration.survey_file(host), found)
    plan = with_timing_shots(draft.plan, draft.experiments, found.speeds)
    read = (
        []
        if plan.timing_only
        else [name for name in found.speeds if plan.reader_of(name) == host and name not in plan.compositions]
    )
    return Checked(
        name=draft.registration.name,
        host=host,
        samplers={set_name: shots.sampler or "" for set_name, shots in plan.sets.items()},
        speeds=found.speeds,
        code=list(found.code),
        wanted_power=wanted_power,
        powers=list(_powers(draft, found.speeds, wanted_power, pilot, progress)),
        accuracy_core_seconds=sum(
            plan.limit(name, set_name)
            * (speed.batched + (0 if speed.pure else speed.build / plan.sets[set_name].chunk))
            for name in read
            for set_name, speed in found.speeds[name].items()
        ),
        timing_seconds=_timing_seconds(
            plan, found.speeds, [name for name in found.speeds if host in plan.hosts_of(name)]
        ),
    )


def _timing_seconds(plan: Plan, speeds: Speeds, timed_here: list[str]) -> float:
    total = 0.0
    for contest in schedule.contests(plan, timed_here) if plan.timing else ():
        for entrant in contest.entrants.values():
            speed = speeds.get(entrant.recipe.name, {}).get(contest.set, _NO_WORK)
            timed = speed.batched if contest.setting.mode == "batched" else speed.single
            total += entrant.processes * (_PROCESS_START_S + speed.build + entrant.shots * (timed + speed.batched))
    return total


def _powers(draft: Draft, speeds: Speeds, wanted: float, pilot: int | None, progress: Progress) -> Iterator[Power]:
    plan, root = draft.plan, draft.registration.study.root
    with Pool(Code(root, (str(root),)), jobs.default_workers(plan, list(speeds), None)) as pool:
        for set_name, experiment in draft.experiments.items():
            claims = [claim for claim in plan.claims if claim.accuracy and set_name in plan.sets_of(claim)]
            questions = [
                (claim, pair)
                for claim in claims
                for pair in claim.pairs()
                if set(pair) <= speeds.keys() and not any(map(plan.remote_fallback, pair))
            ]
            names = sorted({name for _, pair in questions for name in pair})
            if not names:
                continue
            affordable = int(_PILOT_S / sum(speeds[name][set_name].batched for name in names))
            shots = max(30, min(_PILOT_SHOTS, affordable)) if pilot is None else pilot
            stream = survey.development_stream(plan, set_name, experiment, shots)
            job = jobs.trial(plan, set_name, stream, names)
            tally = Tally(plan, set_name, stopping=False)
            with progress.task(f"Pilot on {set_name}", shots, "shots") as advance:
                tally.consume(pool.read(job, range(stream.chunks), advance))
            yield from (
                _power(plan, claim, set_name, pair, tally.tables[pair], tally.shots, wanted)
                for claim, pair in questions
                if pair in tally.tables
            )


def _power(plan: Plan, claim: Claim, set_name: str, pair: Pair, pilot: Table, drawn: int, wanted: float) -> Power:
    """A shot that post-selection discards is one more on which the two do not differ."""
    kept, pilot = pilot.shots / drawn, dataclasses.replace(pilot, shots=drawn)
    margin = claim.margin and claim.margin * kept
    rates, level, planned = power.Rates.cautious(pilot), plan.strictest_level(claim), plan.sets[set_name]
    shots = min(plan.limit(name, set_name) for name in pair)
    if planned.sequential:
        chance = float((power.stopping_shots(rates, level, min(shots, planned.chunk), shots) <= shots).mean())
        needed = power.sequential_cap(rates, wanted, level, planned.chunk)
    else:
        chance, needed = (
            power.power(rates, shots, level, margin),
            power.shots_needed(rates, wanted, level, margin),
        )
    return Power(
        claim=claim.name,
        set=set_name,
        candidate=pair[0],
        against=pair[1],
        pilot_shots=pilot.shots,
        only_candidate_fails=pilot.only_candidate,
        only_against_fails=pilot.only_against,
        planned_shots=shots,
        power=chance,
        shots_needed=needed,
    )
