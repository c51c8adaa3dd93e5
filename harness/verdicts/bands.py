"""Who fails, by one decoder's confidence. Each chunk's shots fall into bands by that chunk's own quantiles."""

import numpy as np

from harness.records.outcomes import BANDS, ChunkResult
from harness.verdicts.results import Band, ConfidenceResult


class Bands:
    def __init__(self, name: str, others: list[str]) -> None:
        self._name = name
        self._shots, self._sums = np.zeros(BANDS, int), np.zeros(BANDS)
        self._failures = {one: np.zeros(BANDS, int) for one in [name, *others]}
        self._shared = {one: np.zeros(BANDS, int) for one in others}
        self._range = np.inf, -np.inf

    def add(self, result: ChunkResult, failed: dict[str, set[int]]) -> None:
        """A decoder is dropped unless it read all of these shots, together with this one."""
        own = result.outcomes[self._name]
        assert own.confidences is not None
        table = own.confidences
        self._shots += table.counts
        self._sums += np.multiply(table.counts, table.means)
        self._range = min(self._range[0], table.quantiles[0]), max(self._range[1], table.quantiles[-1])
        band = dict(
            zip(table.shots, (np.searchsorted(table.quantiles[1:-1], table.values, "right")).tolist(), strict=True)
        )

        def counted(shots: set[int]) -> np.ndarray:
            return np.bincount(np.array([band[shot] for shot in shots], int), minlength=BANDS)

        for one in list(self._failures):
            shots = {shot for shot in failed.get(one, ()) if shot < own.shots}
            if one not in failed or result.outcomes[one].shots < own.shots or not shots <= band.keys():
                self._failures.pop(one), self._shared.pop(one)
                continue
            self._failures[one] += counted(shots)
            if one in self._shared:
                self._shared[one] += counted(shots & failed[self._name])

    def result(self, set_name: str) -> ConfidenceResult:
        bands = [
            Band(
                shots=int(self._shots[i]),
                mean=float(self._sums[i] / self._shots[i]),
                failures={one: int(counts[i]) for one, counts in self._failures.items()},
                shared={one: int(counts[i]) for one, counts in self._shared.items()},
            )
            for i in np.flatnonzero(self._shots)
        ]
        gaps = np.abs(self._shots - self._failures[self._name] - self._sums)
        probabilities = self._range[0] >= 0 and self._range[1] <= 1
        error = float(gaps.sum() / self._shots.sum()) if probabilities else None
        return ConfidenceResult(set=set_name, decoder=self._name, bands=bands, calibration_error=error)
