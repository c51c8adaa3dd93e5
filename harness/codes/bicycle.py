"""X memories of bivariate-bicycle codes, from their two polynomials."""

import itertools
import re
from dataclasses import dataclass

import stim

from harness.codes import gf2

Shift = tuple[int, int]

# The qubits come in four blocks: left and right data, X checks and Z checks.
_L, _R, _X, _Z = range(4)
# Each step's gates, as the control's block, the target's block, and the term (of A, then B) that shifts between them.
_STEPS = [
    [(_R, _Z, 0)],
    [(_X, _L, 1), (_R, _Z, 2)],
    [(_X, _R, 4), (_L, _Z, 3)],
    [(_X, _R, 3), (_L, _Z, 4)],
    [(_X, _R, 5), (_L, _Z, 5)],
    [(_X, _L, 0), (_R, _Z, 1)],
    [(_X, _L, 2)],
]


@dataclass(frozen=True)
class Code:
    """x shifts the first side of the torus, and y the second. The order of the terms sets the order of the gates."""

    torus: Shift
    a: str = "x^3 + y + y^2"
    b: str = "y^3 + x + x^2"

    def terms(self) -> list[Shift]:
        return [*self._shifts(self.a), *self._shifts(self.b)]

    def _shifts(self, polynomial: str) -> list[Shift]:
        shifts = []
        for term in polynomial.replace("**", "^").replace("*", "").replace(" ", "").split("+"):
            if not term or not re.fullmatch(r"1|([xy](\^\d{1,9})?)+", term):
                raise ValueError(f'"{polynomial}" is not a polynomial such as "x^3 + y + x*y^2"')
            powers = [sum(int(power or 1) for power in re.findall(rf"{name}\^?(\d*)", term)) for name in "xy"]
            shifts.append((powers[0] % self.torus[0], powers[1] % self.torus[1]))
        if len(shifts) != 3 or len(set(shifts)) != 3:
            raise ValueError(f'"{polynomial}" needs three terms that differ on the torus')
        return shifts

    def shifted(self, site: int, by: Shift) -> int:
        rows, columns = self.torus
        return (site // columns + by[0]) % rows * columns + (site + by[1]) % columns


def memory(code: Code, p: float, rounds: int, *, fitted: bool = False) -> stim.Circuit:
    """Gates and idling depolarise with `p`, resets and check measurements flip with `p`; the readout is noiseless.

    `fitted` also depolarises after resets and before measurements, and makes the readout noisy.
    """
    sites, terms = code.torus[0] * code.torus[1], code.terms()
    blocks = [list(range(block * sites, (block + 1) * sites)) for block in range(4)]
    data, circuit = blocks[_L] + blocks[_R], stim.Circuit()
    steps = [
        [(c * sites + s, t * sites + code.shifted(s, terms[term])) for c, t, term in step for s in range(sites)]
        for step in _STEPS
    ]

    def reset(gate: str, flip: str, qubits: list[int]) -> None:
        circuit.append(gate, qubits)
        for channel in [flip] + ["DEPOLARIZE1"] * fitted:
            circuit.append(channel, qubits, p)

    def measure(gate: str, qubits: list[int], noisy: bool) -> None:
        if fitted:
            circuit.append("DEPOLARIZE1", qubits, p)
        circuit.append(gate, qubits, [p] * noisy)

    def compare(instruction: str, back: list[int], *arguments: int) -> None:
        circuit.append(instruction, [stim.target_rec(-k) for k in back], arguments)

    reset("RX", "Z_ERROR", data)
    for done in range(rounds):
        if done:
            circuit.append("DEPOLARIZE1", data * 2, p)
        reset("RX", "Z_ERROR", blocks[_X])
        reset("R", "X_ERROR", blocks[_Z])
        for number, pairs in enumerate(steps):
            if done == rounds - 1 and number == 5:  # Relay-BP's published circuits wait a step here
                circuit.append("DEPOLARIZE1", blocks[_R] + blocks[_Z], p)
            circuit.append("CX", list(itertools.chain(*pairs)))
            circuit.append("DEPOLARIZE2", list(itertools.chain(*pairs)), p)
            circuit.append("TICK")
        measure("MX", blocks[_X], noisy=True)
        measure("M", blocks[_Z], noisy=True)
        for k in range(2 * sites, 0 if done else sites, -1):
            compare("DETECTOR", [k, k + 2 * sites] if done else [k])

    measure("MX", data, noisy=fitted)
    support: list[list[int]] = [[] for _ in range(4 * sites)]
    for control, target in itertools.chain(*steps):
        support[max(control, target)].append(min(control, target))
    for check in blocks[_X]:
        compare("DETECTOR", [2 * sites - qubit for qubit in support[check]] + [6 * sites - check])
    for number, logical in enumerate(_logicals(support[2 * sites : 3 * sites], support[3 * sites :])):
        compare("OBSERVABLE_INCLUDE", [2 * sites - qubit for qubit in logical], number)
    return circuit


def _logicals(x_checks: list[list[int]], z_checks: list[list[int]]) -> list[list[int]]:
    """A basis of the X operators that commute with the Z checks and are no product of X checks."""
    columns = [0] * (2 * len(z_checks))
    for number, check in enumerate(z_checks):
        for qubit in check:
            columns[qubit] ^= 1 << number
    known = gf2.Span(map(gf2.vector, x_checks))
    commuting = sorted(gf2.Span(columns).relations, key=int.bit_count)
    if logicals := [gf2.places(operator) for operator in commuting if known.add(operator)]:
        return logicals
    raise ValueError("these polynomials encode no qubit on this torus")
