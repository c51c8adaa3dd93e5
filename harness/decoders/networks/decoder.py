"""Trained weights as a decoder."""

import functools
from pathlib import Path

import numpy as np
import stim
import torch
from numpy.typing import NDArray

from harness.decoders.interface import Answers, Bits
from harness.decoders.networks import weights as stored
from harness.decoders.networks.engines import ENGINES, Engine, Target
from harness.decoders.networks.models import Network
from harness.errors import HarnessError, suggest

_VALUES_A_CALL = {"cpu": 2**19, "cuda": 2**28}
"""A CPU is fastest while a batch's features stay in its cache."""


def device_named(name: str) -> torch.device:
    if name not in _VALUES_A_CALL:
        raise HarnessError(f'device cannot be "{name}". {suggest(name, _VALUES_A_CALL)}')
    if name == "cuda" and not torch.cuda.is_available():
        raise HarnessError("torch sees no card. It needs a CUDA build of torch, and in a plan, gpu = true.")
    torch.backends.cudnn.allow_tf32 = False  # so that fp32 means the same on every device
    return torch.device(name)


@functools.lru_cache(maxsize=32)
def _deploy(path: Path, changed: int, model: str, circuit: str, engine: str, target: Target) -> tuple[Network, Engine]:
    """Rounding depends on the batch, so a network is not pure, and is built for each chunk. This makes that cheap."""
    network = stored.load(path, stim.DetectorErrorModel(model), stim.Circuit(circuit) if circuit else None)
    return network, ENGINES[engine](network.deployed(target.device), target)


class NetworkDecoder:
    def __init__(
        self,
        model: stim.DetectorErrorModel,
        *,
        circuit: stim.Circuit | None,
        weights: str,
        engine: str,
        device: str,
        precision: str,
    ) -> None:
        precisions = ["fp32", "bf16"] if engine in ("eager", "compiled") else ["fp32"]
        for name, value, valid in (("engine", engine, ENGINES), ("precision", precision, precisions)):
            if value not in valid:
                raise HarnessError(f'{name} cannot be "{value}" here. {suggest(value, valid)}')
        path, self._device = Path(weights).absolute(), device_named(device)
        target = Target(model.num_detectors, self._device, precision == "bf16")
        changed = path.stat().st_mtime_ns if path.exists() else 0
        self._network, self._engine = _deploy(path, changed, str(model), str(circuit or ""), engine, target)
        self._step = 4 ** ((max(1, _VALUES_A_CALL[device] // self._network.values).bit_length() - 1) // 2)

    def decode_batch(self, detectors: Bits) -> Answers:
        parts = [self._engine(batch) for batch in self.upload(detectors).split(self._step)]
        predictions, confidence = (torch.cat(outputs).cpu().numpy() for outputs in zip(*parts, strict=True))
        return Answers(predictions, confidence=confidence)

    def decode(self, detectors: Bits) -> Answers:
        predictions, confidence = self._engine(self.upload(detectors[None]))
        return Answers(predictions.cpu().numpy()[0], confidence=confidence.item())

    def scores(self, detectors: Bits) -> NDArray[np.float32]:
        """From the reference path, whatever the engine."""
        parts = [self._network.scores(batch.float()) for batch in self.upload(detectors).split(self._step)]
        return torch.cat(parts).cpu().numpy()

    def upload(self, detectors: Bits) -> torch.Tensor:
        return torch.from_numpy(detectors).to(self._device)

    def run(self, batch: torch.Tensor) -> torch.Tensor:
        return self._engine(batch)[0]
