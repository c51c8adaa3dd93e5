"""Chunk manifests, and what each decoder got wrong."""

import bisect
import itertools
from typing import Literal

from pydantic import Field

from harness.records.base import Record
from harness.records.packed import Flags, Singles

LEVELS = (0, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.16, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
"""The shares of a chunk's shots at which its confidences are tabled. A band lies between two of them."""
BANDS = len(LEVELS) - 1


class ManifestHeader(Record):
    format: Literal["qec-harness/manifest/1"] = "qec-harness/manifest/1"
    freeze: str
    set: str


class ChunkEntry(Record):
    index: int
    shots: int
    seed: int
    sha256: str
    discarded: Flags | None = None
    """The shots that post-selection keeps from every decoder."""
    flipped: int | None = None
    """In how many of the others an observable flips."""

    def matches(self, recorded: "ChunkEntry") -> bool:
        return recorded in (self, self.model_copy(update={"flipped": None}))

    def kept_among(self, shots: int) -> int:
        """How many of the first so many shots are not discarded."""
        return shots - bisect.bisect_left(self.discarded or [], shots)


class OutcomesHeader(Record):
    format: Literal["qec-harness/outcomes/1"] = "qec-harness/outcomes/1"
    freeze: str
    set: str
    decoder: str


class Confidences(Record):
    quantiles: Singles = Field(min_length=len(LEVELS), max_length=len(LEVELS))
    counts: list[int] = Field(min_length=BANDS, max_length=BANDS)
    """The shots in each band: from its quantile up to, but not at, the next. The last has its upper end too."""
    means: Singles = Field(min_length=BANDS, max_length=BANDS)
    shots: Flags
    """Those that any decoder of the same read fails."""
    values: Singles

    def by_shot(self) -> dict[int, float]:
        return dict(zip(self.shots, self.values, strict=True))


class Outcomes(Record):
    """One decoder on the first `shots` shots of the chunk with this hash. Shots count from 0 in a chunk."""

    sha256: str
    shots: int
    wrong: list[list[int]]
    """For each observable, the shots in which it was predicted wrongly."""
    gave_up: list[int] | None = None
    routed: list[Flags] | None = None
    """For a composition, the shots that reached each stage after the first."""
    confidences: Confidences | None = None

    def failed(self) -> set[int]:
        return set(itertools.chain(*self.wrong, self.gave_up or ()))


class ChunkResult(Record):
    """A chunk and the outcomes of the decoders that read it."""

    chunk: ChunkEntry
    outcomes: dict[str, Outcomes]

    def joined(self, later: "ChunkResult") -> "ChunkResult":
        """With the failures in a later part of the same chunk."""
        outcomes = {}
        for name, first in self.outcomes.items():
            second = later.outcomes[name]
            wrong = [a + b for a, b in zip(first.wrong, second.wrong, strict=True)]
            gave_up = (first.gave_up or []) + (second.gave_up or [])
            routed = [a + b for a, b in zip(first.routed or (), second.routed or (), strict=True)]
            outcomes[name] = first.model_copy(
                update={"wrong": wrong, "gave_up": gave_up or None, "routed": routed or None}
            )
        return ChunkResult(chunk=self.chunk, outcomes=outcomes)
