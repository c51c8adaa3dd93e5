"""An error model as the check matrix and priors that belief propagation works on."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import stim
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from harness.codes.faults import Faults, Symptom, either
from harness.codes.sector import sector as find_sector
from harness.decoders.interface import Bits

Solver = Callable[[Bits], Bits]
"""From a syndrome to the faults that explain it."""


class MatrixDecoder:
    """The libraries' own converters drop hyperedges or depend on line order, so the matrix is built here.

    Its columns are whole faults, merged by detectors and observables together, and sorted. A fault
    likelier than not becomes a fixed flip and a fault of the opposite probability.
    """

    pure = True

    def __init__(
        self, model: stim.DetectorErrorModel, sector: bool, solver: Callable[[csr_matrix, NDArray[np.float64]], Solver]
    ) -> None:
        faults = Faults.of(model)
        detectors = faults.detectors
        self.relevant = find_sector(faults) if sector else np.ones(detectors, bool)
        kept = [*self.relevant.tolist(), *[True] * faults.observables]
        merged: defaultdict[Symptom, float] = defaultdict(float)
        usual = np.zeros(len(kept), np.uint8)
        for p, whole in faults:
            symptom = tuple(target for target in whole if kept[target])
            if p > 0.5:
                usual[list(symptom)] ^= 1
                p = 1 - p
            if p and symptom and symptom[0] < detectors:
                merged[symptom] = either(merged[symptom], p)
        columns = sorted(merged)
        places = np.array([(target, i) for i, symptom in enumerate(columns) for target in symptom], int).reshape(-1, 2)
        matrix = csr_matrix((np.ones(len(places), np.uint8), places.T), (len(kept), len(columns)))
        self._rows = np.flatnonzero(matrix[:detectors].getnnz(axis=1))
        self._flips: Bits = matrix[detectors:].T.toarray()
        self._usual_syndrome, self._usual_flips = usual[self._rows], usual[detectors:]
        self.checks = matrix[self._rows]
        self._solve: Solver = solver(self.checks, np.array([merged[c] for c in columns])) if columns else np.copy

    def syndromes(self, detectors: Bits) -> Bits:
        return detectors.take(self._rows, axis=-1) ^ self._usual_syndrome

    def flips(self, correction: Bits) -> Bits:
        flips: Bits = np.bitwise_xor.reduce(self._flips[np.flatnonzero(correction)], axis=0)
        return flips ^ self._usual_flips

    def decode(self, detectors: Bits) -> Bits:
        return self.flips(self._solve(self.syndromes(detectors)))
