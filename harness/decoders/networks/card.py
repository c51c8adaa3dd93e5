"""What a file of weights says about itself: its architecture, the circuits that it fits, and how it was trained."""

import hashlib
from typing import Literal

import stim
from pydantic import BaseModel, ConfigDict, Field

from harness.codes.faults import Faults

Kind = Literal["codecoder", "cascade", "mlp"]
Head = Literal["lines", "centre", "pooled"]
_ANNOTATIONS = ("TICK", "QUBIT_COORDS", "SHIFT_COORDS")


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Architecture(Part):
    network: Kind = "codecoder"
    width: int = Field(64, ge=4, le=4096, multiple_of=4)
    blocks: int = Field(1, ge=0, le=100)
    head: Head = "lines"


class Stage(Part):
    """One run of `train`."""

    command: str
    circuit: str
    circuit_sha256: str
    shots: int
    seconds: float
    hardware: str
    versions: dict[str, str]
    held_out_shots: int
    held_out_failures: int
    constant_guess_failures: int


class Card(Part):
    format: Literal["qec-harness/weights/1"] = "qec-harness/weights/1"
    architecture: Architecture
    parameters: int
    fits: str
    """The `structure` of the circuits that it decodes."""
    stages: list[Stage]
    """Those of the weights that it was grown from, then its own."""


def structure(model: stim.DetectorErrorModel, circuit: stim.Circuit | None) -> str:
    """A hash that other noise leaves alone: of a circuit's gates, detectors and observables, or a model's symptoms."""
    if circuit is None:
        faults = Faults.of(model)
        parts: list[object] = [faults.detectors, faults.observables, faults.starts.tolist(), faults.targets.tolist()]
    else:
        parts = []
        for step in circuit.without_noise().flattened():
            targets = [(t.value, t.is_measurement_record_target, t.pauli_type) for t in step.targets_copy()]
            if step.name in ("DETECTOR", "OBSERVABLE_INCLUDE"):
                parts.append((step.name, step.gate_args_copy() if step.name != "DETECTOR" else [], sorted(targets)))
            elif step.name not in _ANNOTATIONS:  # one entry a target, since noise decides which lines are fused
                parts += [(step.name, *target) for target in targets]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
