"""The `[sets.NAME]` tables of a plan, and the sweeps among them."""

import itertools
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from harness.codes import generate
from harness.registration.settings import Count, Settings, merged
from harness.shots.recorded import Format
from harness.shots.stream import CHUNK, SamplerName

_AXES = {"distance": "d", "p": "p"}
Strength = Annotated[float, Field(ge=0, le=0.5)]


def _several(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Generate(Settings):
    code: str
    """One of Stim's, such as "surface_code:rotated_memory_x"; or nvidia-surface, bb72, gross or bb."""
    p: Annotated[
        list[Strength],
        Field(min_length=1, max_length=50),
        BeforeValidator(_several, json_schema_input_type=float | list[float]),
    ]
    """The noise strength. A list makes a set for each."""
    distance: (
        Annotated[
            list[Count],
            Field(min_length=1, max_length=50),
            BeforeValidator(_several, json_schema_input_type=int | list[int]),
        ]
        | None
    ) = None
    """A list makes a set for each."""
    rounds: Count | None = None
    """By default, the distance."""
    noise: str = "uniform"
    """Or "gates" for Stim's codes, or "fitted" for bicycle codes."""
    torus: list[Count] | None = Field(None, min_length=2, max_length=2)
    """For bb: the orders of x and y."""
    a: str | None = None
    """For bb: a polynomial such as "x^3 + y + y^2"."""
    b: str | None = None
    """For bb: the other polynomial."""

    @property
    def size(self) -> int | None:
        return generate.distance_of(self.code, self.distance[0] if self.distance else None)

    def text(self) -> str:
        distance = self.distance[0] if self.distance else None
        return generate.circuit(self.code, self.p[0], distance, self.rounds, self.noise, self.torus, self.a, self.b)


class Files(Settings):
    detectors: str
    """Detection events, relative to the plan."""
    observables: str | None = None
    """By default they follow each shot's detection events."""
    format: Format | None = None
    """Of the files whose names do not end in one."""


class ShotSet(Settings):
    circuit: str | None = None
    """A Stim circuit, relative to the plan."""
    dem: str | None = None
    """A detector error model, in place of a circuit."""
    generate: Generate | None = None
    """A circuit to make, in place of a file."""
    recorded: Files | None = None
    """Shots from a device or another sampler. The circuit or model then serves the decoders, and timing."""
    shots: Count = Field(default_factory=int)
    """How many shots to draw; the cap, in a sequential design. Of recorded shots, all by default."""
    chunk: Count = CHUNK
    """Shots per seed."""
    sampler: SamplerName | None = None
    """By default portable, or stim where the error model is only approximate."""
    tag: str | None = Field(None, min_length=1)
    """What tells this set's seeds from others. By default, made from its name."""
    rounds: Count | None = None
    """Syndrome rounds in a shot, for rates and times per round, and the backlog."""
    distance: Count | None = None
    """The code distance, for the figures and the suppression factor."""
    p: Strength | None = None
    """The noise strength, for the same."""
    postselect: list[Annotated[int, Field(ge=0)]] = []
    """Discard a shot, for every decoder, if any of these detectors fires."""
    postselect_by_coordinate: bool = False
    """The same for each detector whose fourth coordinate is not 0, as in sinter."""
    sequential: bool = False
    """Stop at the first chunk at which an anytime-valid test has decided every comparison."""
    allow_gauge_detectors: bool = False
    """Accept detectors that are random alone."""

    @property
    def source(self) -> str | None:
        return self.circuit or self.dem


def expanded(plan: dict[str, Any]) -> dict[str, Any]:
    """A plan as it was written, with each sweep as sets of its own, wherever the plan names it."""
    members = {name: _members(name, shots) for name, shots in plan["sets"].items()}
    sweeps = {name: list(found) for name, found in members.items() if list(found) != [name]}
    if not sweeps:
        return plan
    sets: dict[str, Any] = {}
    for name, shots in itertools.chain(*(found.items() for found in members.values())):
        sets[name + "/again" * (name in sets)] = shots  # which is no valid name
    decoders = {name: _overridden(spec, sweeps) if "sets" in spec else spec for name, spec in plan["decoders"].items()}
    claims = [
        claim | {"sets": [own for name in _several(claim["sets"]) for own in sweeps.get(name, [name])]}
        if "sets" in claim
        else claim
        for claim in plan.get("claims", [])
    ]
    return plan | {"sets": sets, "decoders": decoders, "claims": claims}


def _members(name: str, shots: dict[str, Any]) -> dict[str, Any]:
    wanted = shots.get("generate", {})
    axes = [axis for axis in _AXES if isinstance(wanted.get(axis), list)]
    return {
        name + "".join(f"-{_AXES[axis]}{value}" for axis, value in zip(axes, values, strict=True)): (
            shots | {"generate": wanted | dict(zip(axes, values, strict=True))} if axes else shots
        )
        for values in itertools.product(*(wanted[axis] for axis in axes))
    }


def _overridden(spec: dict[str, Any], sweeps: dict[str, list[str]]) -> dict[str, Any]:
    general = {member: own for name, own in spec["sets"].items() for member in sweeps.get(name, ())}
    return spec | {"sets": merged(general, {name: own for name, own in spec["sets"].items() if name not in sweeps})}
