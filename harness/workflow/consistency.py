"""The audit's checks on the records themselves. Each returns what it found, or raises."""

from collections.abc import Iterator
from typing import Any

import stim

from harness import files
from harness.codes import experiment
from harness.codes.experiment import Experiment, View
from harness.codes.faults import Faults
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.records import base
from harness.records.anchors import GitHubRecord
from harness.registration import chains, history, inputs, lineage, plan_sets, settings, status, web
from harness.registration.freeze import Frozen
from harness.shots.portable import PortableSampler
from harness.timing import fit
from harness.verdicts import analysis, evidence, wording
from harness.verdicts.results import Results
from harness.workflow import witnessing


def freeze_and_history(frozen: Frozen) -> str:
    record, uncommitted = frozen.freeze, history.uncommitted(frozen)
    full = record.plan.model_dump()
    try:
        written = plan_sets.expanded(settings.read_toml(frozen.registration.plan_file))
    except (AttributeError, KeyError, TypeError):
        raise Mismatch("plan.toml is not a plan.") from None
    for key in _contradictions(written, full, ()):
        raise Mismatch(f"plan.toml is not the plan in freeze.json: they differ at {'.'.join(key)}.")
    try:
        expected = lineage.trace(frozen.registration.study, record)
    except HarnessError as error:
        raise Mismatch(str(error)) from None
    if expected != record.lineage:
        raise Mismatch(f"Its relation to the earlier registration: expected {expected}, found {record.lineage}.")
    for basis in record.references.keys() & fit.packaged().keys():
        if record.references[basis].points != fit.load_reference(basis).points:
            raise Mismatch(f"The frozen times of the reference CPU {basis} are not the published ones.")
    return (
        f"Frozen in commit {frozen.commit[:12]}; its {len(record.files) + len(record.inputs)} files have their hashes. "
        + (
            f"{len(uncommitted)} records are not committed yet."
            if uncommitted
            else "No record has changed since its commit."
        )
    )


def _contradictions(written: Any, full: Any, key: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Where the frozen plan says otherwise than the readable one. It may only fill in what that leaves out."""
    from_baselines = key[::2] == ("decoders", "use") and written not in PRESETS and ":" not in written
    if key == ("witnesses",) or from_baselines:  # a rehearsal drops its witnesses
        return
    if isinstance(written, dict) and isinstance(full, dict):
        if key in (("sets",), ("decoders",)) and written.keys() != full.keys():
            yield key
        for part, value in ({"claims": []} | written if not key else written).items():
            yield from _contradictions(value, full.get(part), (*key, part))
    elif isinstance(written, list) and isinstance(full, list) and len(written) == len(full):
        for i, (value, frozen) in enumerate(zip(written, full, strict=True)):
            yield from _contradictions(value, frozen, (*key, str(i)))
    elif full not in (written, [written]):
        yield key


def error_models(frozen: Frozen) -> str:
    """The frozen fault list must be the circuit's, or the shots would be of some other experiment."""
    for name, loaded in frozen.experiments.items():
        shots, record, source = (
            frozen.plan.sets[name],
            frozen.freeze.sets[name],
            loaded.circuit or loaded.model,
        )
        own = frozen.freeze.inputs.get(shots.source or "", record.source_sha256)
        if {files.sha256(source.encode()), own} != {record.source_sha256}:
            raise Mismatch(f"The frozen copy of the circuit of {name} is not the file that the plan names.")
        text = shots.generate.text() if shots.generate else loaded.circuit
        derived = inputs.reparsed(View(text, loaded.model), name, shots.allow_gauge_detectors)
        if difference := loaded.faults.difference(derived.faults):
            raise Mismatch(f"The frozen faults of {name} are not those of its circuit: {difference}.")
        if difference := _model_difference(loaded, derived):
            raise Mismatch(f"The decoders' error model of {name} is not that of its circuit: {difference}.")
        for decoder, view in loaded.views.items():
            if difference := _model_difference(view, _expected_view(frozen, name, decoder, derived)):
                raise Mismatch(
                    f"The error model of {decoder} on {name} is not the one that the plan names: {difference}."
                )
        if shots.sampler == "portable":
            if not derived.exact:
                raise Mismatch(f"{name} uses the portable sampler on a model that only approximates its circuit.")
            if (found := PortableSampler(loaded.faults).tables_sha256) != record.tables_sha256:
                raise Mismatch(
                    f"The sampler's tables for {name}: expected {str(record.tables_sha256)[:12]}, found {found[:12]}."
                )
    counts = [f"{len(loaded.faults.probabilities):,} faults of {name}" for name, loaded in frozen.experiments.items()]
    return f"The {wording.listed(counts)} are those of the frozen circuits, to 1 part in 10^9."


def _model_difference(a: View | Experiment, b: View | Experiment) -> str | None:
    if a.model == b.model:
        return None
    first, second = (Faults.of(stim.DetectorErrorModel(one.model)) for one in (a, b))
    return first.difference(second)


def _expected_view(frozen: Frozen, set_name: str, decoder: str, derived: Experiment) -> Experiment:
    """Of a file outside the registration's folder, the frozen copy is all that there is."""
    own, gauge = frozen.plan.decoders[decoder].on(set_name), frozen.plan.sets[set_name].allow_gauge_detectors
    if own.model in frozen.freeze.inputs:
        return experiment.load(frozen.registration.folder / str(own.model), gauge=gauge, decompose=own.decompose)
    return inputs.reparsed(frozen.view(set_name, decoder) if own.model else derived, decoder, gauge, own.decompose)


def witnesses(frozen: Frozen) -> str:
    standing = status.standing(frozen)
    dates = "; ".join(
        f"{witness.name}, {web.utc(witness.time)}" + (f" (not counted: {witness.doubt})" if witness.doubt else "")
        for witness in standing.witnesses
    )
    claimed = f", and {standing.status} as claimed" if standing.status != standing.offline else ""
    return f"Status verified offline: {standing.offline}{claimed}. Dates: {dates}."


def github_record(frozen: Frozen, clock: web.Clock) -> str:
    recorded = base.read(GitHubRecord, frozen.registration.github_file)
    try:
        live = witnessing.find_push(frozen, recorded.push.ref, clock)
    except web.Unreachable as error:
        raise NotCheckable(str(error)) from None
    if live is None:
        raise Mismatch(
            f"Expected a push of {frozen.commit[:12]} to {recorded.push.ref} in GitHub's activity, found none."
        )
    if live.push.timestamp != recorded.push.timestamp:
        raise Mismatch(f"The push: the record says {recorded.push.timestamp}, and GitHub says {live.push.timestamp}.")
    if recorded.public and not live.public:
        raise Mismatch(f"The record says that {recorded.repository} is public, and GitHub says that it is private.")
    return f"GitHub confirms the push at {recorded.push.timestamp}. Status verified: {status.standing(frozen).status}."


def gap(frozen: Frozen) -> str | None:
    standing = status.standing(frozen)
    if standing.status == "void":
        raise Mismatch(f"The freeze is void: {standing.reason}.")
    if standing.status == "rehearsal":
        return None
    least = frozen.freeze.round_time - max(witness.time for witness in standing.witnesses)
    return f"Expected at least {chains.GAP_S} s from the last witness to the round, found {least} s."


def beacon(frozen: Frozen) -> str:
    if frozen.beacon() is None:
        raise NotCheckable(f"Round {frozen.freeze.round} has not been recorded yet.")
    pinned = "pinned key of the chain" if chains.is_pinned(frozen.freeze.chain) else "author's own key for the chain"
    return f"Round {frozen.freeze.round} verifies under the {pinned} {frozen.freeze.chain.hash[:8]}."


def seeds(frozen: Frozen) -> str | None:
    count = sum(1 for name in frozen.plan.sets for _ in evidence.manifest(frozen, name))
    return f"All {count} chunks have the sizes and the seeds that the rule gives." if count else None


def outcome_records(frozen: Frozen) -> str | None:
    plan = frozen.plan
    tallies = {name: evidence.tally(frozen, name) for name in plan.sets}
    for name, tally in tallies.items():
        for decoder in (decoder for decoder, split in tally.splits.items() if split.apart):
            raise Mismatch(
                f"On {tally.splits[decoder].apart:,} shots of {name}, {decoder} does not fail as its parts do."
            )
    if plan.timing_only:
        return None
    if missing := [
        f"{decoder} on {name}"
        for name in tallies
        for decoder in plan.readers(name)
        if decoder not in evidence.recorded(frozen, name)
    ]:
        raise NotCheckable(f"There are no outcomes of {wording.listed(missing)}.")
    counts = [
        f"{decoder} {t.failures[decoder]:,} on {name}" for name, t in tallies.items() for decoder in plan.readers(name)
    ]
    return f"Each file is whole and joins its chunks by hash. Failures: {', '.join(counts)}."


def timing_windows(frozen: Frozen) -> str | None:
    judged, plan = analysis.judged_runs(frozen), frozen.plan
    if plan.timing is None:
        return None
    timed = {(one.run.header.host, name) for one in judged if one.run.complete for name in one.run.header.decoders}
    if missing := [
        f"{name} on {host}" for name in plan.decoders for host in plan.hosts_of(name) if (host, name) not in timed
    ]:
        raise NotCheckable(f"There is no complete timing run of {wording.listed(missing)}.")
    accepted = sum(len(windows) for one in judged for windows in one.accepted.values())
    return (
        f"Every heat follows the beacon's schedule: {accepted} windows accepted and "
        f"{sum(len(one.rejected) for one in judged)} rejected. The times are consistent; no audit can prove them."
    )


def verdicts(results: Results) -> str:
    return (
        "; ".join(f"{claim.name}: {claim.verdict}" for claim in results.claims) + "."
        if results.claims
        else "It has no claims."
    )
