"""What a report says of a circuit."""

from collections.abc import Iterator
from dataclasses import dataclass

import stim


@dataclass(frozen=True)
class Shape:
    detectors: int
    observables: int
    qubits: int | None = None
    heralded: bool = False

    @classmethod
    def of(cls, circuit: str | None, detectors: int, observables: int) -> "Shape":
        if circuit is None:
            return cls(detectors, observables)
        steps = list(_steps(stim.Circuit(circuit)))
        qubits = {target.qubit_value for step in steps if step.name != "MPAD" for target in step.targets_copy()}
        return cls(
            detectors, observables, len(qubits - {None}), any(step.name.startswith("HERALDED") for step in steps)
        )


def _steps(circuit: stim.Circuit) -> Iterator[stim.CircuitInstruction]:
    for step in circuit:
        if isinstance(step, stim.CircuitRepeatBlock):
            yield from _steps(step.body_copy())
        elif step.name not in ("DETECTOR", "QUBIT_COORDS"):
            yield step
