"""Chunk manifests, and what each decoder got wrong."""

import itertools
from typing import Literal

from harness.records.base import Record


class ManifestHeader(Record):
    format: Literal["qec-harness/manifest/1"] = "qec-harness/manifest/1"
    freeze: str
    set: str


class ChunkEntry(Record):
    index: int
    shots: int
    seed: int
    sha256: str


class OutcomesHeader(Record):
    format: Literal["qec-harness/outcomes/1"] = "qec-harness/outcomes/1"
    freeze: str
    set: str
    decoder: str


class Outcomes(Record):
    """One decoder on the first `shots` shots of the chunk with this hash. Shots count from 0 in a chunk."""

    sha256: str
    shots: int
    wrong: list[list[int]]
    """For each observable, the shots in which it was predicted wrongly."""
    gave_up: list[int] | None = None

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
            outcomes[name] = first.model_copy(update={"wrong": wrong, "gave_up": gave_up or None})
        return ChunkResult(chunk=self.chunk, outcomes=outcomes)
