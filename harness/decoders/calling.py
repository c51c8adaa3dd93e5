"""One way to call any decoder, whichever of the three methods it has, with its answers checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.codes.experiment import Experiment
from harness.decoders.decided import Decided, Floats
from harness.decoders.interface import Answers, Bits, Recipe
from harness.errors import HarnessError

_METHODS = ("decode_packed", "decode_batch", "decode")
_UNPACKED_BYTES = 2**28
NO_SCORES = "a joint decision needs the method scores on the frontend and on the fallback."


def pack(bits: Bits) -> Bits:
    return np.packbits(bits, axis=-1, bitorder="little")


def unpack(rows: Bits, count: int) -> Bits:
    return np.unpackbits(rows, axis=-1, count=count, bitorder="little")


def mistakes(answers: Bits, truth: Bits) -> tuple[Bits, Bits]:
    """For each shot, the packed observables that were predicted wrongly, and whether the decoder gave up."""
    gave_up = answers[:, -1]
    wrong = answers[:, :-1] ^ truth
    if gave_up.any():
        wrong[gave_up != 0] = 0
    return wrong, gave_up


def failed_shots(answers: Bits, truth: Bits) -> list[int]:
    wrong, gave_up = mistakes(answers, truth)
    return [int(shot) for shot in np.flatnonzero(wrong.any(axis=1) | gave_up)]


def settle(raw: Any) -> Any:
    """A copy of what a decoder returned, which its next call cannot overwrite.

    Only finished values pass. An object that computes when it is read would do so off the clock.
    """
    if type(raw) is np.ndarray:
        return raw.copy()
    if type(raw) is Answers:
        return Answers(*map(settle, vars(raw).values()))
    if raw is None or isinstance(raw, int | float | np.generic):
        return raw
    if type(raw) in (list, tuple):
        return [settle(item) for item in raw]
    raise HarnessError(f"it returned a {type(raw).__name__}. Return a NumPy array, a list or harness.Answers.")


@dataclass(frozen=True)
class Method:
    """A decoder's bare method, with the conversions to and from it kept apart so that timing omits them."""

    name: str
    call: Callable[[Bits], Any]
    detectors: int
    observables: int

    def arguments(self, shots: Bits, batch: int) -> list[Bits]:
        """What to call it with, for these packed shots. The decoder may scribble on them."""
        rows = shots.copy() if self.name == "decode_packed" else unpack(shots, self.detectors)
        if self.name == "decode":
            return list(rows)
        return [rows[start : start + batch] for start in range(0, len(rows), batch)]

    def answers(self, arguments: Sequence[Bits], returned: Sequence[Any]) -> Decided:
        """Check and join what the calls returned, each of which has been through `settle`."""
        if self.name == "decode":
            return self._rows(self._join(returned), len(arguments))
        return Decided.joined([self._rows(raw, len(rows)) for rows, raw in zip(arguments, returned, strict=True)])

    def _join(self, returned: Sequence[Any]) -> Answers:
        predictions, gave_up = [], []
        for raw in returned:
            prediction = raw.predictions if type(raw) is Answers else raw
            gave_up.append(prediction is None or (type(raw) is Answers and bool(raw.gave_up)))
            row = np.zeros(self.observables, np.uint8) if prediction is None else np.atleast_1d(prediction)
            if row.shape != (self.observables,):
                raise HarnessError(
                    f"decode returned the shape {row.shape}, and should return {(self.observables,)}: "
                    "a 0 or 1 for each observable, not a correction."
                )
            predictions.append(row)
        given = {
            i: raw.confidence for i, raw in enumerate(returned) if type(raw) is Answers and raw.confidence is not None
        }
        confidence = np.array([given.get(i, -np.inf) for i in range(len(returned))]) if given else None
        if given and not all(gave or i in given for i, gave in enumerate(gave_up)):
            raise HarnessError("decode gave a confidence for some shots, and none for others.")
        return Answers(np.array(predictions), np.array(gave_up), confidence)

    def _rows(self, raw: Any, shots: int) -> Decided:
        answers = raw if type(raw) is Answers else Answers(raw)
        predictions, packed = np.asarray(answers.predictions), self.name == "decode_packed"
        width = (self.observables + 7) // 8
        shape = (shots, width if packed else self.observables)
        if predictions.shape == (shots,) and shape[1] == 1:
            predictions = predictions[:, None]
        if predictions.shape != shape:
            raise HarnessError(f"{self.name} returned the shape {predictions.shape}, and should return {shape}.")
        if packed and predictions.dtype != np.uint8:
            raise HarnessError(f"{self.name} returned {predictions.dtype}, and should return uint8.")
        if packed and int(predictions[:, -1].max()) >> (self.observables - 8 * (width - 1)):
            raise HarnessError(f'{self.name} set bits past the last observable. Pack with bitorder="little".')
        if not packed and (bad := predictions[(predictions != 0) & (predictions != 1)]).size:
            raise HarnessError(f"{self.name} returned {bad[0]}, and should return only 0 and 1.")
        for extra in ("gave_up", "confidence"):
            value = getattr(answers, extra)
            if value is not None and np.shape(value) != (shots,):
                raise HarnessError(f"{self.name} returned {extra} of shape {np.shape(value)} for {shots} shots.")
        rows = np.zeros((shots, width + 1), np.uint8)
        rows[:, :width] = predictions if packed else pack(predictions.astype(np.uint8))
        if answers.gave_up is not None:
            rows[np.asarray(answers.gave_up, bool)] = [0] * width + [1]
        confidence = None if answers.confidence is None else np.asarray(answers.confidence, np.float64)
        if confidence is not None and np.isnan(confidence[rows[:, -1] == 0]).any():
            raise HarnessError(f"{self.name} returned a confidence that is not a number.")
        return Decided(rows, confidence)


def _methods(native: object) -> list[str]:
    """A class that overrides one of the methods is not scored by another that it only inherits."""
    defined = [[name for name in _METHODS if name in vars(kind)] for kind in type(native).__mro__]
    latest, *inherited = [names for names in defined if names] or [list[str]()]
    stale = {name for names in inherited for name in names}.difference(latest, getattr(native, "__dict__", ()))
    return [name for name in _METHODS if hasattr(native, name) and name not in stale]


class Decoder:
    """A built decoder."""

    def __init__(self, native: Any, recipe: Recipe, experiment: Experiment) -> None:
        self.native = native
        methods = [
            Method(name, getattr(self.native, name), experiment.detectors, experiment.observables)
            for name in _methods(self.native)
        ]
        if not methods:
            kind = type(self.native).__name__
            raise HarnessError(f"{recipe.use} gave a {kind}, which has none of the methods {', '.join(_METHODS)}.")
        self.batched = methods[0]
        self.single = methods[-1] if methods[-1].name == "decode" else methods[0]
        self.pure = getattr(self.native, "pure", False) is True if recipe.pure is None else recipe.pure
        self._batch = recipe.batch
        relevant = np.asarray(getattr(self.native, "relevant", [True] * experiment.detectors), bool)
        if relevant.shape != (experiment.detectors,):
            raise HarnessError(f"relevant has the shape {relevant.shape}, and should have an entry for each detector.")
        self.relevant = pack(relevant.astype(np.uint8))

    def decide(self, shots: Bits, method: Method | None = None, batch: int | None = None) -> Decided:
        """The answers to packed shots."""
        method = method or self.batched
        step = self._batch or max(1, _UNPACKED_BYTES // method.detectors)
        parts = []
        for start in range(0, len(shots), step):
            arguments = method.arguments(shots[start : start + step], batch or step)
            parts.append(method.answers(arguments, [settle(method.call(rows)) for rows in arguments]))
        return Decided.joined(parts or [Decided.of(np.zeros((0, (method.observables + 7) // 8), np.uint8))])

    def decode(self, shots: Bits, method: Method | None = None, batch: int | None = None) -> Bits:
        return self.decide(shots, method, batch).rows

    def scores(self, shots: Bits) -> Floats:
        if not hasattr(self.native, "scores"):
            raise HarnessError(NO_SCORES)
        rows, count, step = unpack(shots, self.batched.detectors), self.batched.observables, self._batch or len(shots)
        found = np.concatenate(
            [np.array(self.native.scores(rows[i : i + step]), np.float64) for i in range(0, len(rows), step)]
        )
        if found.shape not in ((len(shots), count), (len(shots), 2**count)):
            raise HarnessError(
                f"scores returned the shape {found.shape} for {len(shots)} shots. It should return numbers: "
                "a logit for each observable, or a score for each class."
            )
        if np.isnan(found).any():
            raise HarnessError("scores returned a value that is not a number.")
        return found
