"""Writing out what a plan leaves to the harness."""

from collections.abc import Mapping

from harness.codes.experiment import Experiment
from harness.decoders.presets import PRESETS
from harness.records.calibration import Frontier
from harness.registration.plan import Plan
from harness.registration.plan_decoders import Artifact, DecoderSpec
from harness.registration.plan_sets import ShotSet
from harness.shots import seeds
from harness.shots.recorded import Recorded
from harness.shots.stream import Stream, choose_sampler
from harness.timing.sizing import timing_shots
from harness.workflow.survey import Speeds


def full_options(spec: DecoderSpec) -> DecoderSpec:
    return (
        spec.model_copy(update={"options": PRESETS[spec.use].options | spec.options}) if spec.use in PRESETS else spec
    )


def with_defaults(plan: Plan, experiments: Mapping[str, Experiment], recorded: Mapping[str, Recorded]) -> Plan:
    """The defaults that depend on nothing but the plan and its files."""
    sets = {name: _full_set(name, shots, experiments[name], recorded.get(name)) for name, shots in plan.sets.items()}
    claims = [
        claim.model_copy(
            update={
                "sets": plan.sets_of(claim),
                "alpha": plan.alpha_of(claim) if claim.accuracy and not claim.family else None,
            }
        )
        for claim in plan.claims
    ]
    decoders = {name: full_options(spec) for name, spec in plan.decoders.items()}
    plan = plan.model_copy(update={"sets": sets, "claims": claims, "decoders": decoders})
    named = [name for claim in claims for name in claim.candidate + (claim.against if claim.accuracy else [])]
    return plan.routed_only(named) if claims else plan


def _full_set(name: str, shots: ShotSet, experiment: Experiment, recorded: Recorded | None) -> ShotSet:
    sampler, count = (
        choose_sampler(experiment, shots.sampler, f"Set {name}"),
        len(recorded.detectors) if recorded else shots.shots,
    )
    Stream(experiment, sampler, b"", "", count, shots.chunk)  # refuses sizes past the limits
    values: dict[str, object] = {"shots": count, "sampler": sampler, "tag": shots.tag or seeds.tag("test", name)}
    if made := shots.generate:
        known = {"rounds": made.rounds or made.size, "distance": made.size, "p": made.p[0]}
        values |= {key: value for key, value in known.items() if getattr(shots, key) is None}
    return shots.model_copy(update=values)


def with_frontier(plan: Plan, frontier: Frontier) -> Plan:
    """What the plan gives itself stands."""
    spec = plan.decoders[frontier.decoder]
    own = spec.on(frontier.set)
    found = {"threshold": frontier.chosen.threshold, "weight": frontier.weight}
    values = {key: value for key, value in found.items() if getattr(own, key) is None}
    return plan.with_decoders({frontier.decoder: spec.with_on(frontier.set, **values)})


def with_timing_shots(plan: Plan, experiments: Mapping[str, Experiment], speeds: Speeds) -> Plan:
    if plan.timing is None:
        return plan
    specs = dict(plan.decoders)
    for set_name, experiment in experiments.items():
        for mode in plan.timing.modes:
            seconds = {
                name: speeds[name][set_name].batched if mode == "batched" else speeds[name][set_name].single
                for name in speeds
                if plan.timed_in(name, mode)
            }
            for name, sized in timing_shots(seconds, mode, plan.timing.batch, experiment.detectors).items():
                own = specs[name].on(set_name).timing_shots
                specs[name] = specs[name].with_on(set_name, timing_shots={mode: plan.timing.shots or sized} | own)
    return plan.with_decoders(specs)


def with_artifacts(plan: Plan, hashes: dict[str, str]) -> Plan:
    return plan.with_decoders(
        {
            name: spec.model_copy(
                update={"artifacts": [Artifact(path=a.path, sha256=hashes[a.path]) for a in spec.artifacts]}
            )
            for name, spec in plan.decoders.items()
        },
    )
