"""The shots that a fallback is timed on: those that the accuracy read routed to it.

They are rebuilt from their seeds, so the fallback's host does not need the frontend.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from harness.decoders.interface import Bits
from harness.records.outcomes import ChunkResult
from harness.shots.stream import Stream
from harness.timing import labels

_MOST_BYTES = 2**27


def routed_shots(
    stream: Stream, results: Iterable[ChunkResult], wanted: dict[str, int]
) -> dict[str, tuple[Bits, Bits]]:
    """For each label in `wanted`, the first so many shots and their observables, or all that there are."""
    most = 8 * _MOST_BYTES // stream.experiment.detectors
    left = {label: min(count, most) for label, count in wanted.items()}
    found: defaultdict[str, list[tuple[Bits, Bits]]] = defaultdict(list)
    for result in results:
        if not any(left.values()):
            break
        chunk = stream.draw(result.chunk.index)
        for name, outcomes in result.outcomes.items():
            for position, shots in enumerate(outcomes.routed or (), start=1):
                if shots := shots[: left.get(label := labels.stage(name, position), 0)]:
                    found[label].append((chunk.detectors[shots], chunk.observables[shots]))
                    left[label] -= len(shots)
    return {
        label: (np.concatenate([rows for rows, _ in parts]), np.concatenate([truth for _, truth in parts]))
        for label, parts in found.items()
    }
