"""An error model reduced to its distribution: independent faults, merged and sorted."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import stim
from numpy.typing import NDArray

Symptom = tuple[int, ...]
"""What a fault flips, ascending: detector i is i, and observable k is the number of detectors plus k."""

_ERROR = re.compile(r"^error(?:\[[^\]]*\])?\(([^)]*)\) ?(.*)$", re.MULTILINE)


def error_lines(model: stim.DetectorErrorModel) -> list[tuple[str, str]]:
    """The probability and the targets of each error, as text: far quicker than Stim's Python objects."""
    return _ERROR.findall(str(model.flattened()))


def either(p: float, q: float) -> float:
    """The probability that exactly one of two independent faults fires."""
    return p * (1 - q) + q * (1 - p)


class Targets:
    """Converts between a model's target names (`D3`, `L0`) and symptoms."""

    def __init__(self, detectors: int, observables: int) -> None:
        self.names = [f"D{i}" for i in range(detectors)] + [f"L{k}" for k in range(observables)]
        self._index = {name: i for i, name in enumerate(self.names)}

    def symptom(self, targets: str) -> Symptom:
        """A target that is named twice, as the parts of a decomposition may do, is not flipped."""
        named = sorted(map(self._index.__getitem__, targets.replace("^", "").split()))
        if len(set(named)) < len(named):
            named = [target for target, run in itertools.groupby(named) if len(list(run)) % 2]
        return tuple(named)

    def text(self, symptom: Symptom) -> str:
        return " ".join(map(self.names.__getitem__, symptom))


@dataclass(frozen=True, eq=False)
class Faults:
    """Fault i fires with `probabilities[i]` and flips `targets[starts[i]:starts[i + 1]]`."""

    detectors: int
    observables: int
    probabilities: NDArray[np.float64]
    starts: NDArray[np.int64]
    targets: NDArray[np.int64]

    @classmethod
    def of(cls, model: stim.DetectorErrorModel) -> "Faults":
        """The same list whatever the order of the model's lines, and however they are decomposed."""
        return cls._merge(model.num_detectors, model.num_observables, error_lines(model))

    @classmethod
    def from_text(cls, text: str, detectors: int, observables: int) -> "Faults":
        """Read `to_text` back, bit for bit. Stim's printing may lose digits, so it is not involved."""
        return cls._merge(detectors, observables, _ERROR.findall(text))

    @classmethod
    def _merge(cls, detectors: int, observables: int, lines: list[tuple[str, str]]) -> "Faults":
        symptom_of = Targets(detectors, observables).symptom
        merged: defaultdict[Symptom, float] = defaultdict(float)
        for p, targets in sorted((float(p), targets) for p, targets in lines):
            symptom = symptom_of(targets)
            merged[symptom] = either(merged[symptom], p)
        symptoms = sorted(symptom for symptom, p in merged.items() if symptom and p > 0)
        return cls(
            detectors,
            observables,
            np.array([merged[symptom] for symptom in symptoms], np.float64),
            np.cumsum([0, *map(len, symptoms)], dtype=np.int64),
            np.fromiter(itertools.chain.from_iterable(symptoms), np.int64),
        )

    def __iter__(self) -> Iterator[tuple[float, Symptom]]:
        targets = self.targets.tolist()
        spans = itertools.pairwise(self.starts.tolist())
        for p, (start, end) in zip(self.probabilities.tolist(), spans, strict=True):
            yield p, tuple(targets[start:end])

    def to_text(self) -> str:
        """The list as a `.dem` file, with the shortest digits that give each probability back."""
        targets = Targets(self.detectors, self.observables)
        lines = [f"error({p!r}) {targets.text(symptom)}\n" for p, symptom in self]
        sizes = f"detector D{self.detectors - 1}\nlogical_observable L{self.observables - 1}\n"
        return "".join(lines) + sizes

    @property
    def graphlike(self) -> bool:
        """Whether no fault fires more than two detectors."""
        fired = np.concatenate([[0], np.cumsum(self.targets < self.detectors)])
        return bool(np.all(np.diff(fired[self.starts]) <= 2))

    def difference(self, other: "Faults", tolerance: float = 1e-9) -> str | None:
        """The first way in which `other` is another distribution, beyond a relative `tolerance`."""
        if (self.detectors, self.observables) != (other.detectors, other.observables):
            return (
                f"{self.detectors} detectors and {self.observables} observables "
                f"against {other.detectors} and {other.observables}"
            )
        arrays = ("probabilities", "starts", "targets")
        if all(np.array_equal(getattr(self, name), getattr(other, name)) for name in arrays):
            return None
        mine, theirs = ({symptom: p for p, symptom in faults} for faults in (self, other))
        for symptom in sorted(mine.keys() | theirs.keys()):
            p, q = mine.get(symptom, 0.0), theirs.get(symptom, 0.0)
            if not math.isclose(p, q, rel_tol=tolerance, abs_tol=1e-15):
                name = Targets(self.detectors, self.observables).text(symptom)
                return f"fault {name} has probability {p!r} against {q!r}"
        return None
