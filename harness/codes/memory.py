"""A memory experiment's checks, layers and logical operators, read from its gates. Coordinates play no part."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import stim
from numpy.typing import NDArray

from harness.codes import gf2
from harness.errors import HarnessError

Qubits = frozenset[int]


@dataclass(frozen=True)
class Memory:
    checks: dict[int, Qubits]
    """The data qubits of each ancilla's check."""
    guards: list[int]
    """The ancillas whose checks the final readout repeats: the X checks of an X memory."""
    ancillas: list[int]
    """Each detector's check."""
    layers: list[int]
    """Each detector's round, plus 1 if it reads the data qubits."""
    logicals: list[Qubits]

    @classmethod
    def of(cls, circuit: stim.Circuit) -> "Memory":
        measured: list[tuple[int, int]] = []
        counts, partners = defaultdict[int, int](int), defaultdict[int, set[int]](set)
        detectors: list[list[tuple[int, int]]] = []
        logicals: list[Qubits] = [frozenset()] * circuit.num_observables
        for step in circuit.flattened():
            gate, targets = stim.gate_data(step.name), [target.value for target in step.targets_copy()]
            if step.name == "DETECTOR":
                detectors.append([measured[back] for back in targets])
            elif step.name == "OBSERVABLE_INCLUDE":
                logicals[int(step.gate_args_copy()[0])] ^= {measured[back][0] for back in targets}
            elif gate.produces_measurements:
                if not gate.is_single_qubit_gate or step.name.startswith("HERALDED"):
                    raise unfit(f"it uses {step.name}")
                for qubit in targets:
                    measured.append((qubit, counts[qubit]))
                    counts[qubit] += 1
            elif gate.is_two_qubit_gate and gate.is_unitary:
                for a, b in zip(targets[::2], targets[1::2], strict=True):
                    partners[a].add(b)
                    partners[b].add(a)
        data = {qubit for qubit, count in counts.items() if count == 1}
        checks = {qubit: frozenset(partners[qubit] & data) for qubit in sorted(counts.keys() - data)}
        ancillas, layers, guards = [], [], set()
        for number, records in enumerate(detectors):
            own = sorted((done, qubit) for qubit, done in records if qubit not in data)
            if len({qubit for _, qubit in own}) != 1:
                raise unfit(f"detector {number} does not follow one ancilla")
            (done, ancilla), final = own[-1], len(own) < len(records)
            ancillas.append(ancilla)
            layers.append(done + final)
            guards |= {ancilla} if final else set()
        if len(set(zip(ancillas, layers, strict=True))) < len(ancillas):
            raise unfit("a check has two detectors in one round")
        if not guards or not all(checks.values()) or not all(logical and logical <= data for logical in logicals):
            raise unfit("its observables and last detectors do not come from a readout of the data qubits")
        return cls(checks, sorted(guards), ancillas, layers, logicals)

    def flips(self, operators: Iterable[Qubits]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """For each operator, the observables and the detectors whose parity is its flip.

        A check's detectors, over all rounds, add up to the flip of its data qubits in the final readout.
        """
        parts: Sequence[Qubits] = [*self.logicals, *(self.checks[guard] for guard in self.guards)]
        span, count = gf2.Span(map(gf2.vector, parts)), len(self.logicals)
        observables, detectors = [], []
        for operator in operators:
            if (used := span.express(gf2.vector(operator))) is None:
                raise unfit("a shifted logical operator is no product of its observables and checks")
            observables.append(np.isin(range(count), used))
            detectors.append(np.isin(self.ancillas, [self.guards[i - count] for i in used if i >= count]))
        return np.array(observables, np.uint8), np.array(detectors, np.uint8)


def unfit(reason: str) -> HarnessError:
    return HarnessError(
        f"this network needs a rotated surface-code or bivariate-bicycle memory with one ancilla for each check and "
        f"at least two rounds, but {reason}."
    )
