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


@dataclass(frozen=True)
class Span:
    """Parts `start` to `stop` of a chunk that is cut into `parts`."""

    index: int
    start: int
    stop: int
    parts: int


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
        self._drawn: tuple[Chunk, ChunkEntry] | None = None
        self._met: set[str] = set()
        self._unused: dict[str, Decoder] = {}
        self._kept: dict[str, Callable[[Bits], Bits]] = {}

    def read(self, spans: Sequence[Span]) -> list[ChunkResult]:
        """Each result lists the failures within its span alone."""
        return [self._read(span) for span in spans]

    def fails(self, decoders: list[str], index: int, shots: list[int]) -> dict[str, list[int]]:
        """Which of these shots of a chunk each decoder fails."""
        chunk, failed = self._job.stream.draw(index), {}
        for recipe in (recipe for recipe in self._job.recipes if recipe.name in decoders):
            size = self._size(recipe, index)
            own = [shot for shot in shots if shot < size]
            if self._is_pure(recipe):
                answers = self._answer(recipe, index, chunk.detectors[own])
            else:  # not known to be pure, so it must meet the shots as it did in the read
                answers = self._answer(recipe, index, chunk.detectors[:size])[own]
            failed[recipe.name] = [own[i] for i in failed_shots(answers, chunk.observables[own])]
        return failed

    def _size(self, recipe: Recipe, index: int) -> int:
        return self._job.stream.size(index, self._job.limits[recipe.name])

    def _read(self, span: Span) -> ChunkResult:
        if self._drawn is None or self._drawn[0].index != span.index:
            self._note(f"sampling chunk {span.index} of {self._job.set}")
            chunk = self._job.stream.draw(span.index)
            entry = ChunkEntry(index=span.index, shots=len(chunk.detectors), seed=chunk.seed, sha256=chunk.sha256())
            self._drawn = chunk, entry
        chunk, entry = self._drawn
        readers = [recipe for recipe in self._job.recipes if self._size(recipe, span.index)]
        return ChunkResult(chunk=entry, outcomes={r.name: self._score(r, chunk, span, entry.sha256) for r in readers})

    def _score(self, recipe: Recipe, chunk: Chunk, span: Span, sha256: str) -> Outcomes:
        shots = self._size(recipe, chunk.index)
        if self._is_pure(recipe):
            start, stop = shots * span.start // span.parts, shots * span.stop // span.parts
        else:  # it must meet the whole chunk in order, so that falls to the first span
            start, stop = 0, 0 if span.start else shots
        answers = self._answer(recipe, chunk.index, chunk.detectors[start:stop])
        wrong, gave_up = mistakes(answers, chunk.observables[start:stop])
        failed = np.flatnonzero(wrong.ravel() != 0 if wrong.shape[1] == 1 else wrong.any(axis=1))
        columns = unpack(wrong[failed], self._job.stream.experiment.observables).T
        return Outcomes(
            sha256=sha256,
            shots=shots,
            wrong=[(start + failed[column != 0]).tolist() for column in columns],
            gave_up=(start + np.flatnonzero(gave_up != 0)).tolist() or None,
        )

    def _answer(self, recipe: Recipe, index: int, shots: Bits) -> Bits:
        """A decoder that may have a memory is built afresh for each call, so that order cannot matter."""
        if not len(shots):
            return np.zeros((0, (self._job.stream.experiment.observables + 7) // 8 + 1), np.uint8)
        if self._is_pure(recipe):
            decode = self._kept[recipe.name]
        else:
            decode = (self._unused.pop(recipe.name, None) or self._build(recipe)).decode
        doing = f"chunk {index} of {self._job.set}"
        self._note(f'decoder "{recipe.name}" was reading {doing}')
        with blaming(recipe.name, f"on {doing}"):
            return decode(shots)

    def _is_pure(self, recipe: Recipe) -> bool:
        """Only a built decoder can say, so the first call builds it."""
        if recipe.name not in self._met:
            decoder = self._build(recipe)
            self._met.add(recipe.name)
            if decoder.pure:
                from harness.accuracy.memo import Memo  # numba is slow to import

                observables, budget = self._job.stream.experiment.observables, _MEMO_BYTES // len(self._job.recipes)
                self._kept[recipe.name] = Memo(decoder.decode, decoder.relevant, observables, budget)
            else:
                self._unused[recipe.name] = decoder
        return recipe.name in self._kept

    def _build(self, recipe: Recipe) -> Decoder:
        self._note(f'decoder "{recipe.name}" was being built for {self._job.set}')
        with blaming(recipe.name, f"being built for {self._job.set}"):
            return Decoder(recipe, self._job.stream.experiment)
