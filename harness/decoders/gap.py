"""Plain matching with its complementary gap as the confidence: the frontend of Decoder Switching."""

import numpy as np
import pymatching
import stim

from harness.codes.sector import components
from harness.decoders.interface import Answers, Bits
from harness.decoders.matching import repair
from harness.errors import HarnessError


class GapMatching:
    """The gap is how much heavier the best matching is in which the observable has the other value.

    A second graph forces that value. Its boundary edges that flip the observable end on one more detector.
    """

    pure = True

    def __init__(self, model: stim.DetectorErrorModel, *, drop_hyperedges: bool = False) -> None:
        if model.num_observables != 1:
            raise HarnessError(f"the complementary gap needs one observable, and there are {model.num_observables}.")
        model, usual, _ = repair(model, drop_hyperedges)
        self._count, self._usual = model.num_detectors, usual
        self._plain, self._forced = pymatching.Matching.from_detector_error_model(model), pymatching.Matching()
        edges = [(a, b, bool(data["fault_ids"]), data["weight"]) for a, b, data in self._plain.edges()]
        self._side = _sides([(a, b, flips) for a, b, flips, _ in edges if b is not None], self._count)
        for a, b, flips, weight in edges:
            if b is not None:
                self._forced.add_edge(a, b, weight=weight)
            elif flips ^ self._side[a]:
                self._forced.add_edge(a, self._count, weight=weight)
            else:
                self._forced.add_boundary_edge(a, weight=weight)
        links = [(a, self._count + 1 if b is None else b) for a, b, _ in self._forced.edges()]
        part = components(links, self._count + 2)
        if part[self._count] != part[self._count + 1]:
            raise HarnessError("no undetected set of faults flips the observable, so there is no complementary gap.")

    def decode_batch(self, detectors: Bits) -> Answers:
        detectors = detectors ^ self._usual[:-1]
        predictions, weights = self._plain.decode_batch(detectors, return_weights=True)
        other = 1 ^ predictions ^ np.bitwise_xor.reduce(detectors[:, self._side], axis=1, keepdims=True)
        _, forced = self._forced.decode_batch(np.hstack([detectors, other]), return_weights=True)
        return Answers(predictions ^ self._usual[-1], confidence=forced - weights)

    def decode(self, detectors: Bits) -> Answers:
        shot = np.append(detectors, np.uint8(1)) ^ self._usual
        prediction, weight = self._plain.decode(shot[:-1], return_weight=True)
        shot[-1] = 1 ^ prediction[0] ^ np.count_nonzero(shot[:-1][self._side]) % 2
        _, forced = self._forced.decode(shot, return_weight=True)
        return Answers(prediction ^ self._usual[-1], confidence=forced - weight)


def _sides(edges: list[tuple[int, int, bool]], count: int) -> np.ndarray:
    """Two colours for the detectors, such that an edge flips the observable just if its ends differ.

    Adding the detectors of one colour to the observable then leaves only boundary edges that flip it.
    """
    part = components(
        [(a + count * copy, b + count * (copy ^ flips)) for a, b, flips in edges for copy in (0, 1)], 2 * count
    )
    if (part[:count] == part[count:]).any():
        raise HarnessError(
            "a loop of edges flips the observable, as on a torus, so the gap cannot be found by matching."
        )
    side: np.ndarray = part[:count] > part[count:]
    return side
