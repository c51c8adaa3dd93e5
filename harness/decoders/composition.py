"""Composition: a frontend answers the shots that it is sure of, and routes the rest to a fallback."""

from collections.abc import Callable
from typing import Any

import numpy as np

from harness.codes.experiment import Experiment
from harness.decoders.build import build
from harness.decoders.calling import NO_SCORES, Decoder, pack, unpack
from harness.decoders.decided import Decided, Floats, Indices
from harness.decoders.interface import Answers, Bits, Recipe, Routing
from harness.errors import HarnessError

_SCORED_AT_ONCE = 256
_ROUNDING = 0.25
"""By how much scores may favour another answer, as they can when computed again at another precision."""


def route(
    routing: Routing,
    front: Decided,
    fall_back: Callable[[Indices], Decided],
    scores: Callable[[Recipe, Indices], Floats],
    observables: int,
) -> Decided:
    """A shot is routed if the frontend gives up, or its confidence is strictly below the threshold.

    Both callables take positions among the frontend's shots.
    """
    confidence = np.where(front.gave_up, -np.inf, front.confidences())
    if np.isnan(confidence).any():
        raise no_confidence(routing.frontend.name)
    routed = np.flatnonzero(confidence < routing.threshold)
    back, rows = fall_back(routed), front.rows.copy()
    rows[routed] = back.rows
    if routing.weight is not None and routing.fallback:
        disputed = routed[(front.rows[routed] != back.rows).any(axis=1) & ~front.gave_up[routed] & ~back.gave_up]
        for start in range(0, len(disputed), _SCORED_AT_ONCE):
            some = disputed[start : start + _SCORED_AT_ONCE]
            both = scores(routing.frontend, some), scores(routing.fallback, some)
            for part, own, answers in zip((routing.frontend, routing.fallback), both, (front.rows, rows), strict=True):
                _require_support(part, own, unpack(answers[some], observables))
            rows[some, :-1] = pack(jointly(*both, routing.weight, observables))
    return Decided(rows, routed=(routed, *(routed[further] for further in back.routed)))


def no_confidence(frontend: str) -> HarnessError:
    return HarnessError(
        f'its frontend "{frontend}" gave no confidence. Return harness.Answers(predictions, confidence=...).'
    )


def _require_support(part: Recipe, scores: Floats, predictions: Bits) -> None:
    """Scores with the other sign, or probabilities in place of logits, would spoil the decision unseen."""
    if scores.shape == predictions.shape:
        lead = (scores * (2.0 * predictions - 1)).min(axis=1)
    else:
        lead = scores[np.arange(len(scores)), predictions @ 2 ** np.arange(predictions.shape[1])] - scores.max(axis=1)
    if (lead < -_ROUNDING).any():
        raise HarnessError(
            f'the scores of "{part.name}" favour another answer than it gave. A logit is log P(flip) - log P(no flip), '
            "and a class's score is its log probability, up to a constant."
        )


def jointly(front: Floats, back: Floats, weight: float, observables: int) -> Bits:
    """The class with the best sum of scores. A logit adds to every class in which its observable flips."""
    if front.shape[1] == back.shape[1] == observables:
        return (front + weight * back > 0).astype(np.uint8)
    classes = (np.arange(2**observables)[:, None] >> np.arange(observables) & 1).astype(np.uint8)
    front, back = (own @ classes.T if own.shape[1] == observables else own for own in (front, back))
    best: Bits = classes[np.argmax(front + weight * back, axis=1)]
    return best


class Composite:
    """A whole composition in one process, as it would be deployed."""

    def __init__(self, routing: Routing, experiment: Experiment) -> None:
        self._routing, self._observables = routing, experiment.observables
        self._front, self._back = (assemble(part or IDLE, experiment) for part in (routing.frontend, routing.fallback))
        self.parts = self._front, self._back
        if routing.weight and not all(hasattr(part.native, "scores") for part in self.parts):
            raise HarnessError(NO_SCORES)
        self.pure = self._front.pure and self._back.pure
        self.through_files = any(getattr(part.native, "through_files", False) for part in self.parts)
        if routing.weight is None and self._front.single.name == self._back.single.name == "decode":
            self.decode = self._one
        if waits := [part.native.synchronize for part in self.parts if hasattr(part.native, "synchronize")]:
            self.synchronize = lambda: [wait() for wait in waits]

    def decode_packed(self, detectors: Bits) -> Answers:
        def scores(part: Recipe, picks: Indices) -> Floats:
            return self.parts[part is not self._routing.frontend].scores(detectors[picks])

        def fall_back(picks: Indices) -> Decided:
            return self._back.decide(detectors[picks])

        decided = route(self._routing, self._front.decide(detectors), fall_back, scores, self._observables)
        return Answers(decided.rows[:, :-1], gave_up=decided.gave_up)

    def _one(self, detectors: Bits) -> Any:
        """Arrays of one shot would cost more than a fast decoder does."""
        raw = self._front.single.call(detectors.copy())
        if raw is not None and not getattr(raw, "gave_up", False):
            if getattr(raw, "confidence", None) is None:
                raise no_confidence(self._routing.frontend.name)
            if float(raw.confidence) >= self._routing.threshold:
                return raw.predictions
        raw = self._back.single.call(detectors)
        return Answers(raw.predictions, raw.gave_up) if type(raw) is Answers else raw


def assemble(recipe: Recipe, experiment: Experiment) -> Decoder:
    native = Composite(recipe.routing, experiment) if recipe.routing else build(recipe, experiment)
    return Decoder(native, recipe, experiment)


class Idle:
    """Does no decoding, and has no confidence in it."""

    pure = True

    def __init__(self, model: Any) -> None:
        self._none = Answers(np.zeros(model.num_observables, np.uint8), confidence=0.0)
        self._width = (model.num_observables + 7) // 8

    def decode(self, detectors: Bits) -> Answers:
        return self._none

    def decode_packed(self, detectors: Bits) -> Answers:
        return Answers(np.zeros((len(detectors), self._width), np.uint8), confidence=np.zeros(len(detectors)))


IDLE = Recipe("", f"{__name__}:Idle")


def handoff(name: str, stages: int) -> Recipe:
    """The routing alone: it passes every shot along all the stages, so it bounds a composition's handoff from above."""
    return Recipe(name, "", routing=Routing(IDLE, handoff("", stages - 1), 1.0)) if stages > 1 else IDLE
