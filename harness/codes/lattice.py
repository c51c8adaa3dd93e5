"""Where a memory's detectors lie in space and time: on the surface code's square grid, or on a torus."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.codes.bicycle import Code
from harness.codes.memory import Memory, Qubits, unfit

Site = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Lattice:
    memory: Memory
    periodic: bool
    size: Site
    sites: dict[int, Site]
    """Each check's place. On a torus, each place has one check of each type."""
    lines: list[Qubits]
    """The logical lines from the observable's on; or on a torus, every shift of each logical in turn."""

    @classmethod
    def of(cls, memory: Memory) -> "Lattice":
        return _grid(memory) if len(memory.logicals) == 1 else _torus(memory)

    @property
    def shape(self) -> tuple[int, int, int]:
        return max(self.memory.layers) + 1, *self.size

    @property
    def places(self) -> NDArray[np.int64]:
        """Each detector's type (0 for a guard), layer, row and column."""
        guards = set(self.memory.guards)
        detectors = zip(self.memory.ancillas, self.memory.layers, strict=True)
        return np.array([(check not in guards, layer, *self.sites[check]) for check, layer in detectors], np.int64)


def _grid(memory: Memory) -> Lattice:
    """Row 0 is the observable. A qubit's row and column are its distances from two sides, in steps across checks."""
    near = {qubit: set[int]() for check in memory.checks.values() for qubit in check}
    for check in memory.checks.values():
        for qubit in check:
            near[qubit] |= check - {qubit}

    def spread(start: Qubits) -> list[Qubits]:
        found, seen = [start], set(start)
        while step := frozenset(other for qubit in found[-1] for other in near.get(qubit, ())) - seen:
            found.append(step)
            seen |= step
        return found

    rows, side = spread(memory.logicals[0]), list[int]()
    for row in rows:
        ends = [q for q in row if len(near.get(q, set()) & row) == 1 and (not side or q in near[side[-1]])]
        if not ends or len(row) != len(rows[0]) or len(row) < 3:
            raise unfit("its observable is not one side of a square grid of data qubits")
        side.append(min(ends))
    row_of, column_of = (
        {q: i for i, line in enumerate(lines) for q in line} for lines in (rows, spread(frozenset(side)))
    )
    if len({(row_of.get(q), column_of.get(q)) for q in near}) != len(rows) * len(rows[0]) or len(row_of) != len(near):
        raise unfit("its data qubits do not form a square grid")

    def between(values: set[int]) -> int:
        """A check that lies along a side touches one line, and sits outside it."""
        return min(values) + 1 if max(values) else 0

    sites = {
        ancilla: (between({row_of[q] for q in check}), between({column_of[q] for q in check}))
        for ancilla, check in memory.checks.items()
    }
    if len(set(sites.values())) < len(sites) or any(len(check) not in (2, 4) for check in memory.checks.values()):
        raise unfit("its checks are not the faces of a square grid")
    return Lattice(memory, False, (len(rows) + 1, len(rows[0]) + 1), sites, rows)


def _torus(memory: Memory) -> Lattice:
    """Each block of qubits (two of data, and each type of check) must be numbered row by row."""
    data, count = sorted(frozenset().union(*memory.checks.values())), len(memory.guards)
    kinds = [memory.guards, sorted(memory.checks.keys() - set(memory.guards))]
    position = {qubit: divmod(i, count) for i, qubit in enumerate(data)}
    balanced = len(data) == 2 * count == len(memory.checks)
    for size in [(rows, count // rows) for rows in range(count, 0, -1) if balanced and count % rows == 0]:
        code, shifts = Code(size), [divmod(site, size[1]) for site in range(count)]

        def moved(qubits: Qubits, by: Site, code: Code = code) -> Qubits:
            return frozenset(data[position[q][0] * count + code.shifted(position[q][1], by)] for q in qubits)

        if all(
            memory.checks[ancilla] == moved(memory.checks[kind[0]], by)
            for kind in kinds
            for ancilla, by in zip(kind, shifts, strict=True)
        ):
            sites = {ancilla: by for kind in kinds for ancilla, by in zip(kind, shifts, strict=True)}
            return Lattice(memory, True, size, sites, [moved(line, by) for line in memory.logicals for by in shifts])
    raise unfit("its qubits are not numbered along a torus, block by block and row by row")
