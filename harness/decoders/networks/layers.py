"""What the trunks and heads share. Features have the shape (shots, sites, channels)."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn


class Layer(nn.Module):
    """A module with tables from the circuit, and tensors that depend on its weights but on no shot."""

    _kept: tuple[Tensor, ...] | None = None

    def table(self, values: ArrayLike, dtype: torch.dtype = torch.float32) -> Any:
        """It moves with the module, and is not stored with the weights."""
        return nn.Buffer(torch.tensor(np.asarray(values), dtype=dtype), persistent=False)

    def derive(self) -> tuple[Tensor, ...]:
        return ()

    def derived(self) -> tuple[Tensor, ...]:
        return self.derive() if self._kept is None else self._kept

    def fold(self) -> None:
        """Derive them once, now that the weights are final."""
        self._kept = tuple(tensor.detach() for tensor in self.derive())


def exactly(like: Tensor) -> torch.autocast:
    """Keeps full precision, whatever the rest of the network runs in."""
    return torch.autocast(like.device.type, enabled=False)


def parity(bits: Tensor, masks: Tensor) -> Tensor:
    """Of each shot's bits under each row of `masks`."""
    with exactly(bits):
        counts = bits @ masks.T
        return counts - 2 * torch.floor(counts / 2)


def perceptron(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, outputs))
