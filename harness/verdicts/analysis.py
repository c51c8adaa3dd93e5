"""The whole analysis of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.codes.shape import Shape
from harness.records.calibration import Frontier
from harness.records.timing import RunHeader
from harness.registration import chains, status, web
from harness.registration.freeze import Freeze, Frozen
from harness.registration.plan import Plan
from harness.stats.binomial import wilson
from harness.timing import runs
from harness.verdicts import accuracy, claims, compositions, evidence, ranking, scaling, speed, times, windows
from harness.verdicts.results import DecoderSettings, Provenance, Results, RunResult, WitnessResult
from harness.verdicts.tally import ALPHA, Tally, reported_pairs
from harness.verdicts.terms import Clock
from harness.verdicts.windows import Judged

_MOST_DRIFT = 1.15


@dataclass(frozen=True)
class Origin:
    """Where the shots came from, and what that lets the results show."""

    name: str
    status: status.Status
    reason: str
    marks: tuple[str, ...] = ()
    provenance: Provenance | None = None
    seed: int | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    libraries: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """The versions that each decoder uses."""
    calibration: Sequence[Frontier] = ()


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
    hosts, calibrated = (
        {name: freeze.hosts[frozen.plan.reader_of(name)] for name in frozen.plan.decoders},
        frozen.calibration(),
    )
    origin = Origin(
        freeze.name,
        standing.status,
        standing.reason,
        tuple(marks(freeze)),
        provenance,
        shapes={
            name: Shape.of(frozen.view(name).circuit, s.detectors, s.observables) for name, s in freeze.sets.items()
        },
        libraries={
            name: {one: host.libraries[one] for one in host.needs.get(name, ())} for name, host in hosts.items()
        },
        calibration=calibrated.frontiers if calibrated else (),
    )
    tallies = {name: evidence.tally(frozen, name) for name in frozen.plan.sets}
    return analyse(frozen.plan, origin, tallies, judged_runs(frozen))


def analyse(plan: Plan, origin: Origin, tallies: dict[str, Tally], judged: list[Judged]) -> Results:
    deciding = windows.deciding(judged)
    clocks = [Clock(plan, deciding, name, tally) for name, tally in tallies.items()]
    speedups = [found for clock in clocks for found in speed.speedups(clock)]
    verdicts, comparisons = claims.judge(plan, tallies, speedups)
    if origin.status == "void":
        void = {"verdict": "not established", "reasons": [f"the freeze is void: {origin.reason}"]}
        verdicts = [verdict.model_copy(update=void) for verdict in verdicts]
    claimed = {(found.set, (found.candidate, found.against)) for found in comparisons}
    comparisons += [
        accuracy.comparison(plan, name, pair, tally.tables[pair], ALPHA, None)
        for name, tally in tallies.items()
        for pair in reported_pairs(plan, name)
        if pair in tally.tables and (name, pair) not in claimed
    ]
    accounts = [
        times.run_result(plan, one, [name for (_, name), first in deciding.items() if first is one]) for one in judged
    ]
    twins = dict.fromkeys(
        f"{c.candidate} and {c.against} fail on exactly the same {c.both_fail:,} shots of {c.set}. "
        "That does not show that they are equal; check that their settings really differ."
        for c in comparisons
        if c.both_fail
        and not c.only_candidate_fails + c.only_against_fails
        and not set(plan.stages(c.candidate)) & set(plan.stages(c.against))
    )
    sets = {name: accuracy.set_result(plan, name, tally, origin.shapes.get(name)) for name, tally in tallies.items()}
    results = Results(
        name=origin.name,
        title=plan.title,
        status=origin.status,
        status_reason=origin.reason,
        marks=list(origin.marks),
        provenance=origin.provenance,
        seed=origin.seed,
        sets=sets,
        decoders={name: _settings(plan, name, origin.libraries.get(name, {})) for name in plan.decoders},
        comparisons=comparisons,
        suppression=list(scaling.suppressions(sets)),
        compositions=[found for clock in clocks for found in compositions.results(clock, speedups)],
        confidences=[
            t.bands[one].result(name) for name, t in tallies.items() for one in plan.decoders if one in t.bands
        ],
        calibration=list(origin.calibration),
        times=[time for clock in clocks for time in times.times(clock)],
        composite_times=[time for clock in clocks for time in compositions.times(clock)],
        speedups=speedups,
        weights=plan.ranking,
        ranking=[],
        timing_runs=accounts,
        claims=verdicts,
        notes=[
            *twins,
            *_set_notes(plan, origin, tallies),
            *(note for run in accounts for note in _timing_notes(run)),
            *(note for one in judged for note in _fit_notes(one.run.header)),
        ],
    )
    return results.model_copy(update={"ranking": ranking.rank(results, plan.ranking)}) if plan.ranking else results


def _settings(plan: Plan, name: str, libraries: dict[str, str]) -> DecoderSettings:
    """What bears on its answers. A setting that differs between the sets is listed for each."""
    spec, by_set = plan.decoders[name], {}
    for set_name in plan.sets:
        own = spec.on(set_name)
        more = own.model_dump(include={"model", "decompose", "predictions", "threshold", "weight"}, exclude_none=True)
        by_set[set_name] = own.options | more
    first, *others = by_set.values()
    common = {
        key: value for key, value in first.items() if all(key in other and other[key] == value for other in others)
    }
    return DecoderSettings(
        use=spec.use or (" then ".join(plan.stages(name)) if spec.frontend else "recorded predictions"),
        settings=common | ({"batch": spec.batch} if spec.batch else {}),
        by_set={s: rest for s, own in by_set.items() if (rest := {k: v for k, v in own.items() if k not in common})},
        libraries=libraries,
        gpu=plan.on_gpu(name),
        own=spec.own,
    )


def _set_notes(plan: Plan, origin: Origin, tallies: dict[str, Tally]) -> Iterator[str]:
    for set_name, tally in tallies.items():
        if tally.shots and tally.discarded == tally.shots:
            yield f"Post-selection discarded every shot of {set_name}."
        for name, spec in plan.decoders.items():
            if tally.read[name] and _worse_than_none(tally, name):
                yield (
                    f'{name} fails more often on {set_name} than always answering "no flip" '
                    "would. Check that its model, "
                    "and the order of the bits, are those of the shots."
                )
            plain = spec.use == "pymatching-gap" or spec.matching(set_name) == "pymatching"
            if plain and set_name in origin.shapes and origin.shapes[set_name].heralded:
                yield f"{set_name} has heralded erasure. {name} is plain matching, which cannot use the heralds."


def _worse_than_none(tally: Tally, name: str) -> bool:
    kept = tally.shots - tally.discarded
    return wilson(tally.failures[name], tally.read[name], 3)[0] > wilson(min(kept, tally.flipped), kept, 3)[1]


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


def _fit_notes(header: RunHeader) -> Iterator[str]:
    """A shared machine's pace changes from day to day, and its fit does not follow."""
    for basis, fit in header.fits.items():
        if not 1 / _MOST_DRIFT <= (ratio := header.session_reference / fit.session_reference) <= _MOST_DRIFT:
            yield (
                f"In timing run {header.number} on {header.host}, the reference workload took {ratio:.2f} times as "
                f"long as when the machine was fitted to {basis}. Times converted to {basis} are off by about as much."
            )
