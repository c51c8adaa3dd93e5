"""A pre-decoder followed by matching, on the ONNX contract of NVIDIA's Ising models."""

from pathlib import Path

import numpy as np
import stim

from harness import files
from harness.codes.faults import Faults
from harness.codes.memory import Memory
from harness.decoders.calling import pack, unpack
from harness.decoders.interface import Bits
from harness.decoders.matching import Matching
from harness.decoders.onnx_session import session
from harness.errors import HarnessError

_INPUT, _OUTPUT = "dets", "L_and_residual_dets"
_BATCH = 1024
_PROBES = 256


class Predecoder:
    """The network gives a logical flip and the residual detectors, which matching then decodes."""

    def __init__(
        self, model: stim.DetectorErrorModel, *, circuit: stim.Circuit | None, onnx: str, correlated: bool, device: str
    ) -> None:
        _require_order(circuit)
        self._session = session(files.read_bytes(Path(onnx)), device)
        found = [
            (end.name, end.type, end.shape[1:]) for end in [*self._session.get_inputs(), *self._session.get_outputs()]
        ]
        wanted = [(name, "tensor(uint8)", [model.num_detectors + more]) for more, name in enumerate((_INPUT, _OUTPUT))]
        if [end[:2] for end in found] != [end[:2] for end in wanted] or found[0] != wanted[0]:
            raise HarnessError(f"{onnx} should have the input and output {wanted}, and has {found}.")
        self._matching = Matching(model, correlated=correlated)
        self._require_fit(model, onnx)

    def _residual(self, detectors: Bits) -> Bits:
        batches = [detectors[start : start + _BATCH] for start in range(0, len(detectors), _BATCH)]
        return np.concatenate([self._session.run([_OUTPUT], {_INPUT: batch})[0] for batch in batches])

    def decode_batch(self, detectors: Bits) -> Bits:
        both = self._residual(detectors)
        flips: Bits = both[:, :1] ^ unpack(self._matching.decode_packed(pack(both[:, 1:])), 1)
        return flips

    def _require_fit(self, model: stim.DetectorErrorModel, onnx: str) -> None:
        """The code's basis and rotation are built into the file. With others, it would spoil even single faults."""
        faults = Faults.of(model)
        rows = np.zeros((_PROBES, model.num_detectors + 1), np.uint8)
        likeliest = sorted(faults, reverse=True)[: 4 * _PROBES]
        for row, (_, symptom) in zip(rows, likeliest[:: -(-len(likeliest) // _PROBES) or 1], strict=False):
            row[list(symptom)] = 1
        shots = np.ascontiguousarray(rows[:, :-1])
        alone = unpack(self._matching.decode_packed(pack(shots)), 1) != rows[:, -1:]
        try:
            broken = int(((self.decode_batch(shots) != rows[:, -1:]) & ~alone).sum())
        except ValueError:  # no matching explains the residual
            broken = len(shots)
        if broken > _PROBES // 50:
            raise HarnessError(f"{onnx} was exported for another circuit: it spoils {broken} answers to single faults.")


def _require_order(circuit: stim.Circuit | None) -> None:
    """Stim's surface code has as many detectors as NVIDIA's, in another order, so the shapes prove nothing."""
    if circuit is not None and circuit.num_observables == 1:
        memory = Memory.of(circuit)
        blocks = [memory.guards, sorted(memory.checks.keys() - set(memory.guards))]
        if memory.ancillas == blocks[0] + (blocks[0] + blocks[1]) * (max(memory.layers) - 1) + blocks[0]:
            return
    raise HarnessError(
        "it needs a circuit with its detectors in NVIDIA's order, such as that of generate's \"nvidia-surface\". "
        "Stim's own surface code has another order."
    )
