"""What an accuracy worker does: rebuild a chunk, let each decoder read it, and score the answers."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.codes import experiment
from harness.decoders.build import blaming, load
from harness.decoders.calling import Decoder, failed_shots, mistakes, unpack
from harness.decoders.interface import Bits, Recipe
from harness.records.outcomes import ChunkEntry, ChunkResult, Outcomes
from harness.shots.stream import Chunk, Stream, seeded
from harness.workers.process import Note

_MEMO_BYTES = 2**27


@dataclass(frozen=True)
class Job:
    """A set, and the decoders that read it."""

    set: str
    stream: Stream
    recipes: Sequence[Recipe]
    limits: dict[str, int]
    """How many of the set's shots each decoder reads."""


class Reader:
    def __init__(self, note: Note) -> None:
        self._note = note
        gc.set_threshold(200_000)  # collecting during the imports takes a fifth of the start-up

    def prepare(self, presets: list[str]) -> None:
        """Get the slow imports done while the harness is still reading the circuit."""
        for use in presets:
            load(Recipe(use, use))
        seeded(experiment.parse("error(0.1) D0 L0", "dem", ""), None, 0, 1, "").draw(0)

    def load(self, job: Job) -> None:
        self._job = job
        self._kept: dict[str, Callable[[Bits], Bits]] = {}

    def read(self, indices: Sequence[int]) -> list[ChunkResult]:
        return [self._read(index) for index in indices]

    def fails(self, decoders: list[str], index: int, shots: list[int]) -> dict[str, list[int]]:
        """Which of these shots of a chunk each decoder fails."""
        chunk, failed = self._job.stream.draw(index), {}
        for recipe in (recipe for recipe in self._job.recipes if recipe.name in decoders):
            size = self._size(recipe, index)
            own = [shot for shot in shots if shot < size]
            if recipe.name in self._kept:
                answers = self._answer(recipe, index, chunk.detectors[own])
            else:  # not known to be pure, so it must meet the shots as it did in the read
                answers = self._answer(recipe, index, chunk.detectors[:size])[own]
            failed[recipe.name] = [own[i] for i in failed_shots(answers, chunk.observables[own])]
        return failed

    def _size(self, recipe: Recipe, index: int) -> int:
        return self._job.stream.size(index, self._job.limits[recipe.name])

    def _read(self, index: int) -> ChunkResult:
        self._note(f"sampling chunk {index} of {self._job.set}")
        chunk = self._job.stream.draw(index)
        entry = ChunkEntry(index=index, shots=len(chunk.detectors), seed=chunk.seed, sha256=chunk.sha256())
        readers = [recipe for recipe in self._job.recipes if self._size(recipe, index)]
        return ChunkResult(chunk=entry, outcomes={r.name: self._score(r, chunk, entry.sha256) for r in readers})

    def _score(self, recipe: Recipe, chunk: Chunk, sha256: str) -> Outcomes:
        shots = self._size(recipe, chunk.index)
        answers = self._answer(recipe, chunk.index, chunk.detectors[:shots])
        wrong, gave_up = mistakes(answers, chunk.observables[:shots])
        failed = np.flatnonzero(wrong.ravel() != 0 if wrong.shape[1] == 1 else wrong.any(axis=1))
        columns = unpack(wrong[failed], self._job.stream.experiment.observables).T
        return Outcomes(
            sha256=sha256,
            shots=shots,
            wrong=[failed[column != 0].tolist() for column in columns],
            gave_up=np.flatnonzero(gave_up != 0).tolist() or None,
        )

    def _answer(self, recipe: Recipe, index: int, shots: Bits) -> Bits:
        decode = self._kept.get(recipe.name) or self._build(recipe)
        doing = f"chunk {index} of {self._job.set}"
        self._note(f'decoder "{recipe.name}" was reading {doing}')
        with blaming(recipe.name, f"on {doing}"):
            return decode(shots)

    def _build(self, recipe: Recipe) -> Callable[[Bits], Bits]:
        """A decoder that may have a memory is built afresh for each chunk, so that order cannot matter."""
        loaded = self._job.stream.experiment
        self._note(f'decoder "{recipe.name}" was being built for {self._job.set}')
        with blaming(recipe.name, f"being built for {self._job.set}"):
            decoder = Decoder(recipe, loaded)
        if not decoder.pure:
            return decoder.decode
        from harness.accuracy.memo import Memo  # numba is slow to import

        budget = _MEMO_BYTES // len(self._job.recipes)
        self._kept[recipe.name] = Memo(decoder.decode, decoder.relevant, loaded.observables, budget)
        return self._kept[recipe.name]
