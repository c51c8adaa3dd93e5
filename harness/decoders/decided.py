"""A decoder's answers to some shots, in the one form that the harness scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.decoders.interface import Bits

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Decided:
    rows: Bits
    """The packed predictions, then a byte that is 1 if the decoder gave up."""
    confidence: Floats | None = None
    """NaN where there is none."""
    routed: tuple[Indices, ...] = ()
    """For a composition, the shots that reached each stage after the first."""

    @classmethod
    def of(cls, predictions: Bits) -> "Decided":
        return cls(np.pad(predictions, [(0, 0), (0, 1)]))

    @classmethod
    def joined(cls, parts: Sequence["Decided"]) -> "Decided":
        if len(parts) == 1:
            return parts[0]
        rows = np.concatenate([part.rows for part in parts])
        if all(part.confidence is None for part in parts):
            return cls(rows)
        return cls(rows, np.concatenate([part.confidences() for part in parts]))

    @property
    def gave_up(self) -> NDArray[np.bool_]:
        flags: NDArray[np.bool_] = self.rows[:, -1] != 0
        return flags

    def confidences(self) -> Floats:
        return np.full(len(self.rows), np.nan) if self.confidence is None else self.confidence

    def take(self, picks: Indices) -> "Decided":
        return Decided(self.rows.take(picks, axis=0), None if self.confidence is None else self.confidence.take(picks))

    def put(self, picks: Indices, answers: "Decided") -> None:
        self.rows[picks] = answers.rows
        if self.confidence is not None:
            self.confidence[picks] = answers.confidences()
