"""Compositions' shots, split into those that the frontend keeps and those that it routes."""

from dataclasses import dataclass, field

from harness.records.outcomes import ChunkResult, Outcomes
from harness.registration.plan import Plan
from harness.registration.plan_decoders import DecoderSpec
from harness.stats.paired import Table


def completed(plan: Plan, result: ChunkResult) -> ChunkResult:
    """A composition whose fallback another host reads has only its own stages on record. This adds the rest."""
    outcomes = dict(result.outcomes)
    for name in sorted(outcomes, key=lambda name: len(plan.stages(name))):
        if (remote := plan.remote_fallback(name)) is None:
            continue
        own, rest = outcomes.pop(name), outcomes.get(remote)
        if rest is not None and own.routed:
            routed = set(own.routed[-1])
            outcomes[name] = Outcomes(
                sha256=own.sha256,
                shots=own.shots,
                wrong=[sorted([*a, *routed.intersection(b)]) for a, b in zip(own.wrong, rest.wrong, strict=True)],
                gave_up=sorted([*(own.gave_up or ()), *routed.intersection(rest.gave_up or ())]) or None,
                routed=own.routed + [sorted(routed.intersection(further)) for further in rest.routed or ()],
            )
    return ChunkResult.model_construct(chunk=result.chunk, outcomes=outcomes)


@dataclass
class Split:
    """One composition's counts."""

    routed: list[int] = field(default_factory=list)
    """The shots that reach each stage after the first."""
    routed_failures: int = 0
    frontend_routed_failures: int = 0
    kept: Table | None = None
    """The frontend against the fallback, on the kept shots that the fallback also read alone."""
    fallback_routed_failures: int = 0
    """On the routed shots that it read alone."""

    apart: int = 0
    """Shots on which its record contradicts that of the part that decided them."""

    def add(self, result: ChunkResult, failed: dict[str, set[int]], name: str, spec: DecoderSpec) -> None:
        frontend, fallback = str(spec.frontend), str(spec.fallback)
        stages = result.outcomes[name].routed or [[]]
        self.routed = [
            len(shots) + before for shots, before in zip(stages, self.routed or [0] * len(stages), strict=True)
        ]
        routed = set(stages[0])
        self.routed_failures += len(failed[name] & routed)
        self.frontend_routed_failures += len(failed.get(frontend, set()) & routed)
        if frontend in failed:
            self.apart += sum(shot < result.outcomes[name].shots for shot in (failed[name] ^ failed[frontend]) - routed)
        if fallback in failed:
            shots = min(result.outcomes[one].shots for one in (name, fallback))
            front, back = ({shot for shot in failed[one] - routed if shot < shots} for one in (name, fallback))
            kept = result.chunk.kept_among(shots) - sum(shot < shots for shot in routed)
            self.kept = (self.kept or Table(0, 0, 0, 0)) + Table.of(kept, front, back)
            self.fallback_routed_failures += len(failed[fallback] & routed)
            if not spec.joint:
                self.apart += sum(shot < shots for shot in (failed[name] ^ failed[fallback]) & routed)
