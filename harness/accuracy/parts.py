"""What a worker hands back for part of a chunk, and how the parts become the chunk's record."""

from dataclasses import dataclass, field

import numpy as np

from harness.decoders.decided import Floats
from harness.records.outcomes import LEVELS, ChunkResult, Confidences

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Part:
    result: ChunkResult
    """With the failures in the span alone."""
    confidences: dict[str, Floats] = field(default_factory=dict)
    """For each shot of the chunk. NaN outside the span, and where there is none."""

    def joined(self, later: "Part") -> "Part":
        both = {name: np.fmax(own, later.confidences.get(name, np.nan)) for name, own in self.confidences.items()}
        return Part(self.result.joined(later.result), later.confidences | both)

    def condensed(self) -> "Part":
        """For a whole chunk: its confidences as a table, and their values on the shots that any decoder fails."""
        if not self.confidences:
            return self
        outcomes, discarded = dict(self.result.outcomes), self.result.chunk.discarded or []
        failed = np.array(sorted(set().union(*(own.failed() for own in outcomes.values()))), int)
        for name, values in self.confidences.items():
            own = outcomes[name]
            values = np.clip(np.nan_to_num(values[: own.shots], nan=-np.inf), -_LARGEST, _LARGEST).astype(np.float32)
            values[own.gave_up or []] = -_LARGEST
            ordered = np.sort(np.delete(values, [shot for shot in discarded if shot < own.shots]))
            quantiles = ordered[[min(len(ordered) - 1, int(level * len(ordered))) for level in LEVELS]]
            edges = [*np.searchsorted(ordered, quantiles[:-1]).tolist(), len(ordered)]
            bands = np.split(ordered, edges[1:-1])
            table = Confidences(
                quantiles=quantiles.tolist(),
                counts=[len(band) for band in bands],
                means=[float(np.float32(band.mean(dtype=np.float64))) if len(band) else 0.0 for band in bands],
                shots=(listed := failed[failed < own.shots]).tolist(),
                values=values[listed].tolist(),
            )
            outcomes[name] = own.model_copy(update={"confidences": table})
        return Part(ChunkResult(chunk=self.result.chunk, outcomes=outcomes))
