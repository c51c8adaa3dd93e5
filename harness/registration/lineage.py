"""Re-tests, amendments and held-out fits, set against the registration that they follow."""

from collections.abc import Iterator
from typing import Any

from harness.errors import HarnessError
from harness.registration.freeze import Freeze, Lineage, from_history, set_file
from harness.registration.study import Registration, Study


def trace(study: Study, freeze: Freeze) -> Lineage | None:
    """Refuses a freeze that is not what its `follows` table calls it."""
    follows = freeze.plan.follows
    if follows is None:
        return None
    earlier = from_history(Registration(study, follows.registration))
    if earlier is None or earlier.name == freeze.name:
        raise HarnessError(f'follows.registration: "{follows.registration}" is not an earlier freeze of this study.')
    changes = sorted(_differences(_design(earlier), _design(freeze)))
    same_round = (earlier.chain, earlier.round) == (freeze.chain, freeze.round)
    if follows.kind == "re-test" and changes:
        raise HarnessError(
            f"A re-test repeats {earlier.name} unchanged, but these differ: "
            f'{", ".join(changes)}. Call it an "amendment".'
        )
    if follows.kind == "re-test" and same_round:
        raise HarnessError(f"A re-test needs a fresh round, and {earlier.name} used round {earlier.round}.")
    if follows.kind == "held-out" and (not same_round or any(c.startswith("sets.") for c in changes)):
        raise HarnessError(
            f"A held-out fit reads the shots of {earlier.name}: give it the same sets, and round {earlier.round}."
        )
    before = {host: found.libraries for host, found in earlier.hosts.items()}
    changes += [
        f"{library} {old} to {version} on {host}"
        for host, found in freeze.hosts.items()
        for library, version in found.libraries.items()
        if (old := before.get(host, {}).get(library, version)) != version
    ]
    attempt, first = attempt_of(earlier) if follows.kind == "re-test" else (0, freeze.name)
    return Lineage(
        attempt=attempt + 1,
        first=first,
        shots_existed=earlier.round_time <= freeze.frozen_at,
        changes=changes,
    )


def attempt_of(freeze: Freeze) -> tuple[int, str]:
    """Which attempt a freeze is, and at which registration's test."""
    return (freeze.lineage.attempt, freeze.lineage.first) if freeze.lineage else (1, freeze.name)


def _design(freeze: Freeze) -> dict[str, Any]:
    design = freeze.plan.model_dump(exclude={"title", "follows", "beacon", "witnesses"})
    for name, shots in design["sets"].items():
        shots.update(circuit=None, dem=None, source=freeze.sets[name].source_sha256)  # the content, not the name
        shots["recorded"] = [freeze.files.get(set_file(name, part)) for part in ("detectors.b8", "observables.b8")]
    for name, spec in design["decoders"].items():  # timing shots are sized afresh by each freeze
        spec["sets"] = {
            s: freeze.plan.decoders[name].on(s).model_dump(exclude={"timing_shots"})
            | {"frozen": [freeze.files.get(set_file(s, part, name)) for part in ("model.dem", "predictions.b8")]}
            for s in design["sets"]
        }
    return design | {"code": freeze.code}


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for part in old.keys() | new.keys():
            yield from _differences(old.get(part), new.get(part), f"{key}.{part}".lstrip("."))
    elif old != new:
        yield key
