"""What an accuracy worker does: rebuild a chunk, let each decoder read it, and score the answers."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.accuracy.asking import Asking
from harness.accuracy.dealer import Span
from harness.accuracy.parts import Part
from harness.decoders.build import blaming, load
from harness.decoders.calling import Decoder, failed_shots, mistakes, unpack
from harness.decoders.composition import assemble
from harness.decoders.decided import Decided, Floats, Indices
from harness.decoders.interface import Bits, Recipe
from harness.decoders.presets import MATCHERS
from harness.records.outcomes import ChunkEntry, ChunkResult, Outcomes
from harness.shots.stream import Chunk, Stream
from harness.workers.process import Note

_MEMO_BYTES = 2**27


@dataclass(frozen=True)
class Job:
    """A set, and the decoders that read it."""

    set: str
    stream: Stream
    recipes: Sequence[Recipe]
    limits: dict[str, int]
    """How many of the set's shots each decoder, and each part of one, reads alone."""
    condense: bool = True
    """Whether a whole chunk's confidences are cut down to what is recorded."""


class Reader:
    def __init__(self, note: Note) -> None:
        self._note = note

    def prepare(self, presets: list[str]) -> None:
        """Get the slow imports done while the harness is still reading the circuit."""
        for use in presets:
            load(Recipe(use, use))

    def load(self, job: Job) -> None:
        self._job = job
        self._drawn: tuple[Chunk, ChunkEntry] | None = None
        self._built: dict[str, Decoder] = {}
        self._used: set[str] = set()
        self._memos: dict[str, Callable[[Bits], Decided]] = {}

    def read(self, spans: Sequence[Span]) -> list[Part]:
        return [self._read(span) for span in spans]

    def fails(self, decoders: list[str], index: int, shots: list[int]) -> dict[str, list[int]]:
        """Which of these shots of a chunk each decoder fails."""
        chunk, failed = self._job.stream.draw(index), {}
        asking = Asking(self, chunk, Span(index), (), self._job.stream.experiment.observables)
        numbers = chunk.kept(np.arange(len(chunk.detectors)))
        for recipe in (recipe for recipe in self._job.recipes if recipe.name in decoders):
            picks = np.flatnonzero(np.isin(numbers, shots) & (numbers < self.size(recipe, index)))
            failed[recipe.name] = numbers[
                picks[failed_shots(asking.ask(recipe, picks).rows, asking.truth[picks])]
            ].tolist()
        return failed

    def _read(self, span: Span) -> Part:
        if self._drawn is None or self._drawn[0].index != span.index:
            self._note(f"sampling chunk {span.index} of {self._job.set}")
            chunk = self._job.stream.draw(span.index)
            sizes = {"index": span.index, "shots": len(chunk.detectors), "seed": chunk.seed}
            self._drawn = (
                chunk,
                ChunkEntry(**sizes, sha256=chunk.sha256(), discarded=chunk.discarded(), flipped=chunk.flipped()),
            )
        chunk, entry = self._drawn
        readers = {recipe.name: recipe for recipe in self._job.recipes if self.size(recipe, span.index)}
        asking = Asking(self, chunk, span, readers, self._job.stream.experiment.observables)
        outcomes, confidences = {}, {}
        for name, recipe in readers.items():
            share, decided = asking.share(recipe), asking.alone(recipe)
            outcomes[name] = self._score(recipe, decided, asking.truth[share.start : share.stop], share.start)
            if decided.confidence is not None:
                confidences[name] = np.full(entry.shots, np.nan)
                confidences[name][chunk.numbers(np.arange(share.start, share.stop))] = decided.confidence
        part = Part(ChunkResult(chunk=entry, outcomes=outcomes), confidences)
        return part.condensed() if self._job.condense and span.stop - span.start == span.parts else part

    def _score(self, recipe: Recipe, decided: Decided, truth: Bits, start: int) -> Outcomes:
        assert self._drawn is not None
        chunk, entry = self._drawn

        def shots(positions: Indices) -> list[int]:
            numbers: list[int] = chunk.numbers(start + positions).tolist()
            return numbers

        wrong, gave_up = mistakes(decided.rows, truth)
        failed = np.flatnonzero(wrong.ravel() != 0 if wrong.shape[1] == 1 else wrong.any(axis=1))
        columns = unpack(wrong[failed], self._job.stream.experiment.observables).T
        return Outcomes(
            sha256=entry.sha256,
            shots=self.size(recipe, chunk.index),
            wrong=[shots(failed[column != 0]) for column in columns],
            gave_up=shots(np.flatnonzero(gave_up != 0)) or None,
            routed=[shots(stage) for stage in decided.routed] or None,
        )

    def size(self, recipe: Recipe, index: int) -> int:
        return self._job.stream.size(index, self._job.limits[recipe.name])

    def is_pure(self, recipe: Recipe) -> bool:
        """Only a built decoder can say, so the first call builds it."""
        if recipe.routing:
            return all(map(self.is_pure, recipe.leaves()))
        if recipe.name not in self._built and recipe.use:
            self._build(recipe)
        return not recipe.use or self._built[recipe.name].pure

    def decide(self, recipe: Recipe, index: int, shots: Bits) -> Decided:
        with self._using(recipe, index) as decoder:
            if not decoder.pure:
                return decoder.decide(shots)
            # Matching's time goes with the faults, so on a light set it is done before the memo would have loaded.
            if self._job.stream.light and recipe.use in MATCHERS:
                return decoder.decide(shots & decoder.relevant)
            if recipe.name not in self._memos:
                from harness.accuracy.memo import Memo  # numba is slow to import

                observables, budget = self._job.stream.experiment.observables, _MEMO_BYTES // len(self._job.limits)
                self._memos[recipe.name] = Memo(decoder.decide, decoder.relevant, observables, budget)
            return self._memos[recipe.name](shots)

    def scores(self, recipe: Recipe, index: int, shots: Bits) -> Floats:
        with self._using(recipe, index) as decoder:
            return decoder.scores(shots)

    @contextlib.contextmanager
    def _using(self, recipe: Recipe, index: int) -> Iterator[Decoder]:
        """A decoder that may have a memory is built afresh for each use, so that order cannot matter."""
        if not self.is_pure(recipe) and recipe.name in self._used:
            self._build(recipe)
        self._used.add(recipe.name)
        doing = f"chunk {index} of {self._job.set}"
        self._note(f'decoder "{recipe.name}" was reading {doing}')
        with blaming(recipe.name, f"on {doing}"):
            yield self._built[recipe.name]

    def _build(self, recipe: Recipe) -> None:
        self._note(f'decoder "{recipe.name}" was being built for {self._job.set}')
        with blaming(recipe.name, f"being built for {self._job.set}"):
            self._built[recipe.name] = assemble(recipe, self._job.stream.experiment)
