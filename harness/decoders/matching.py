"""PyMatching, plain and correlated, on a model that is repaired exactly or else refused."""

import functools
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pymatching
import stim

from harness.codes.faults import Symptom, Targets, either, error_lines
from harness.codes.sector import connected_to_observables
from harness.decoders.interface import Bits
from harness.errors import HarnessError


class Matching:
    pure = True

    def __init__(
        self, model: stim.DetectorErrorModel, *, correlated: bool = False, drop_hyperedges: bool = False
    ) -> None:
        model, usual, edges = repair(model, drop_hyperedges)
        # Correlations need the flag in both places: given only here, it is silently plain matching.
        matcher = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
        self.decode: Callable[[Bits], Bits] = functools.partial(matcher.decode, enable_correlations=correlated)
        self.decode_packed: Callable[[Bits], Bits] = functools.partial(
            matcher.decode_batch,
            bit_packed_shots=True,
            bit_packed_predictions=True,
            enable_correlations=correlated,
        )
        if not correlated and not usual.any():
            # Each part of the graph is matched alone, and a part that flips no observable cannot matter.
            self.relevant = connected_to_observables(edges, model.num_detectors)
        if usual.any():
            flips = np.split(usual, [model.num_detectors])
            self.decode = _offset(self.decode, *flips)
            self.decode_packed = _offset(self.decode_packed, *(np.packbits(f, bitorder="little") for f in flips))


def _offset(decode: Callable[[Bits], Bits], detectors: Bits, observables: Bits) -> Callable[[Bits], Bits]:
    return lambda shots: decode(shots ^ detectors) ^ observables


def repair(
    model: stim.DetectorErrorModel, drop_hyperedges: bool
) -> tuple[stim.DetectorErrorModel, Bits, list[Symptom]]:
    """The model as matching needs it, the flips that were taken out of it, and its edges.

    A fault likelier than not is a certain flip plus a fault of the opposite probability. Twins, which
    fire the same detectors but other observables, take the likelier twin's observables, where
    PyMatching would keep whichever comes first.
    """
    detectors, targets = model.num_detectors, Targets(model.num_detectors, model.num_observables)
    errors = [(float(p), text.split(" ^ ")) for p, text in error_lines(model)]
    usual = np.zeros(len(targets.names), np.uint8)
    chance: defaultdict[str, float] = defaultdict(float)
    for p, parts in errors:
        if p > 0.5:
            usual[list(targets.symptom(" ".join(parts)))] ^= 1
            p = 1 - p
        for part in parts:
            chance[part] = either(chance[part], p)

    edge_of: dict[str, Symptom] = {}
    twins: defaultdict[Symptom, defaultdict[Symptom, float]] = defaultdict(lambda: defaultdict(float))
    sound = all(p <= 0.5 for p, _ in errors)
    for part, p in chance.items():
        symptom = targets.symptom(part)
        edge = tuple(target for target in symptom if target < detectors)
        if len(edge) > 2 and p > 0 and not drop_hyperedges:
            raise HarnessError(
                f'the fault "{part}" fires {len(edge)} detectors and is not split into edges, so matching '
                "would ignore it. Give it a model that is decomposed (Stim's decompose_errors), or use another "
                "decoder. To ignore such faults on purpose, set the option drop_hyperedges = true."
            )
        if 1 <= len(edge) <= 2:
            edge_of[part] = edge
            twins[edge][symptom] = either(twins[edge][symptom], p)
        sound &= part in edge_of and len(symptom) == len(part.split())
    edges = [symptom for options in twins.values() for symptom in options]
    if sound and all(len(options) == 1 for options in twins.values()):
        return model, usual, edges

    likeliest = {edge: targets.text(max(sorted(ps), key=ps.__getitem__)) for edge, ps in twins.items()}
    lines = [f"detector D{detectors - 1}", f"logical_observable L{model.num_observables - 1}"]
    for p, parts in errors:
        if 0 < p < 1 and (kept := [likeliest[edge_of[part]] for part in parts if part in edge_of]):
            lines.append(f"error({min(p, 1 - p)!r}) {' ^ '.join(kept)}")
    return stim.DetectorErrorModel("\n".join(lines)), usual, edges
