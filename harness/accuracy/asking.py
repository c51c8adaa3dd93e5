"""Every decoder's answers on one span of a chunk. A composition takes its parts' answers from the same read."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from harness.accuracy.dealer import Span
from harness.decoders import composition
from harness.decoders.decided import Decided, Floats, Indices
from harness.decoders.interface import Bits, Recipe
from harness.errors import HarnessError
from harness.shots.stream import Chunk


class Bench(Protocol):
    """The built decoders, and how many of a chunk's shots each reads."""

    def is_pure(self, recipe: Recipe) -> bool: ...
    def size(self, recipe: Recipe, index: int) -> int: ...
    def decide(self, recipe: Recipe, index: int, shots: Bits) -> Decided: ...
    def scores(self, recipe: Recipe, index: int, shots: Bits) -> Floats: ...


class Asking:
    """Positions here count the shots that post-selection keeps. `wanted` are the decoders that read the span alone."""

    def __init__(self, bench: Bench, chunk: Chunk, span: Span, wanted: Collection[str], observables: int) -> None:
        self._bench, self._chunk, self._span, self._wanted, self._observables = bench, chunk, span, wanted, observables
        self._alone: dict[str, Decided] = {}
        self.detectors, self.truth = chunk.kept(chunk.detectors), chunk.kept(chunk.observables)

    def share(self, recipe: Recipe) -> range:
        """One that is not known to be pure must meet the whole chunk in order, so that falls to the first span."""
        span, whole = self._span, self._whole(recipe)
        if self._bench.is_pure(recipe):
            return range(whole * span.start // span.parts, whole * span.stop // span.parts)
        return range(0 if span.start else whole)

    def _whole(self, recipe: Recipe) -> int:
        return self._chunk.kept_among(self._bench.size(recipe, self._chunk.index))

    def alone(self, recipe: Recipe) -> Decided:
        """Its answers to its share."""
        if recipe.name not in self._alone:
            share = self.share(recipe)
            self._alone[recipe.name] = (
                self.ask(recipe, np.arange(share.start, share.stop))
                if recipe.routing
                else self._decide(recipe, slice(share.start, share.stop))
            )
        return self._alone[recipe.name]

    def ask(self, recipe: Recipe, picks: Indices) -> Decided:
        """Its answers at these ascending positions: those of its own read, wherever it has one."""
        if routing := recipe.routing:

            def fall_back(routed: Indices) -> Decided:
                if routing.fallback is None:  # another host reads it, and its failures are added from that record
                    return Decided.of(self.truth[picks[routed]])
                return self.ask(routing.fallback, picks[routed])

            def scores(part: Recipe, disputed: Indices) -> Floats:
                return self._bench.scores(part, self._chunk.index, self.detectors[picks[disputed]])

            try:
                return composition.route(
                    routing, self.ask(routing.frontend, picks), fall_back, scores, self._observables
                )
            except HarnessError as error:
                raise HarnessError(f'Composition "{recipe.name}": {error}') from error
        share = self.share(recipe) if recipe.name in self._wanted or not self._bench.is_pure(recipe) else range(0)
        before, inside, after = np.split(picks, np.searchsorted(picks, [share.start, share.stop]))
        own = [self.alone(recipe).take(inside - share.start)] if len(inside) else []
        return Decided.joined([self._decide(recipe, before), *own, self._decide(recipe, after)])

    def _decide(self, recipe: Recipe, picks: slice | Indices) -> Decided:
        if recipe.name in self._chunk.predictions:
            return Decided.of(self._chunk.kept(self._chunk.predictions[recipe.name])[picks])
        if not len(shots := self.detectors[picks]):
            return Decided.of(self.truth[:0])
        return self._bench.decide(recipe, self._chunk.index, shots)
