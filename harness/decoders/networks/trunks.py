"""Convolutions over a lattice. On the grid a site is a detector; on a torus it is a check of each type."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from harness.codes.faults import Faults
from harness.codes.lattice import Lattice
from harness.decoders.networks.layers import Layer

Offset = tuple[int, int, int]
Indices = NDArray[np.int64]

_CONSTANT = 0.05
"""What a constant channel holds in place of 1. At 1 its many taps drown the few detection events."""


def site_places(lattice: Lattice) -> Indices:
    """Each site's type, layer, row and column. The grid's guards come first."""
    if lattice.periodic:
        return np.array([(0, *place) for place in np.ndindex(lattice.shape)], np.int64)
    return np.unique(lattice.places, axis=0)


def _numbered(places: Indices, shape: tuple[int, ...]) -> Indices:
    """For each cell, the number of the place in it. An empty cell points past the last, to a zero."""
    cells = np.full(shape, len(places))
    cells[tuple(places.T)] = np.arange(len(places))
    return cells


def _convolve(cells: Tensor, weight: Tensor, bias: Tensor | None, padding: Offset) -> Tensor:
    """From (shots, layers, rows, columns, channels) to (shots, cells, channels). The permutations copy nothing."""
    return (
        functional.conv3d(cells.permute(0, 4, 1, 2, 3), weight, bias, padding=padding)
        .permute(0, 2, 3, 4, 1)
        .flatten(1, 3)
    )


class GridStem(Layer):
    """A convolution with weights for each type of site. Four of its five channels are the same in every shot."""

    def __init__(self, lattice: Lattice, width: int, kernel: Offset) -> None:
        super().__init__()
        self.conv = nn.Conv3d(5, 2 * width, kernel)
        sites, (layers, *_) = site_places(lattice), lattice.shape
        detectors = np.pad(
            _numbered(lattice.places[:, 1:], lattice.shape), [(k // 2,) for k in kernel], constant_values=len(sites)
        )
        seen = np.lib.stride_tricks.sliding_window_view(detectors, kernel)[tuple(sites[:, 1:].T)].reshape(
            len(sites), -1
        )
        kind, layer = lattice.places[:, :2].T
        constants = np.pad([kind == 0, kind == 1, layer == 0, layer == layers - 1], [(0, 0), (0, 1)])
        self._guards = int((kind == 0).sum())
        self.seen = self.table(seen, torch.int64)
        self.constants = self.table(_CONSTANT * constants[:, seen].transpose(1, 0, 2).reshape(len(sites), -1))

    def _halves(self) -> tuple[slice, slice]:
        return slice(self._guards), slice(self._guards, None)

    def derive(self) -> tuple[Tensor, ...]:
        weights, biases = self.conv.weight.chunk(2), self.conv.bias.chunk(2)  # type: ignore[union-attr]
        base = [
            functional.linear(self.constants[half], weight[:, 1:].flatten(1), bias)
            for half, weight, bias in zip(self._halves(), weights, biases, strict=True)
        ]
        return torch.cat(base), *(weight[:, 0].flatten(1).contiguous() for weight in weights)

    def forward(self, detectors: Tensor) -> Tensor:
        base, *weights = self.derived()
        padded = functional.pad(detectors, (0, 1))
        parts = [
            functional.linear(
                padded.index_select(1, self.seen[half].flatten()).unflatten(1, (-1, weight.shape[1])), weight
            )
            for half, weight in zip(self._halves(), weights, strict=True)
        ]
        return torch.cat(parts, 1) + base


class GridConv(Layer):
    """3x3x3, with zeros where there is no detector. With two `types`, a site keeps its own half of the channels."""

    def __init__(self, lattice: Lattice, width: int, types: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(width, types * width, 3)
        sites = site_places(lattice)
        self._shape, self._width = lattice.shape, width
        self.spread = self.table(_numbered(sites[:, 1:], lattice.shape).ravel(), torch.int64)
        cells = np.ravel_multi_index(tuple(sites[:, 1:].T), lattice.shape)
        self.kept = self.table(cells * types + sites[:, 0] % types, torch.int64)

    def derive(self) -> tuple[Tensor, ...]:
        return (self.conv.weight.contiguous(memory_format=torch.channels_last_3d),)

    def forward(self, features: Tensor) -> Tensor:
        cells = functional.pad(features, (0, 0, 0, 1)).index_select(1, self.spread).unflatten(1, self._shape)
        mixed = _convolve(cells, self.derived()[0], self.conv.bias, (1, 1, 1))
        return torch.unflatten(mixed, 2, (-1, self._width)).flatten(1, 2).index_select(1, self.kept)


class TorusConv(Layer):
    """A circular convolution that reads only `offsets`. Its kernel is their bounding box, at most the torus."""

    def __init__(self, lattice: Lattice, inputs: int, outputs: int, offsets: Iterable[Offset]) -> None:
        super().__init__()
        taps, sides = np.array(sorted(offsets)), np.array(lattice.size)
        taps[:, 1:] = (taps[:, 1:] + sides // 2) % sides - sides // 2
        low = taps.min(axis=0)
        mask = np.zeros(taps.max(axis=0) - low + 1)
        mask[tuple((taps - low).T)] = 1
        bound = (inputs * mask.sum()) ** -0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs, *mask.shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.mask = self.table(mask)
        wrapped = [np.arange(low[i], low[i] + mask.shape[i] + side - 1) % side for i, side in enumerate(sides, start=1)]
        cells = np.arange(np.prod(lattice.shape)).reshape(lattice.shape)[:, wrapped[0]][:, :, wrapped[1]]
        self._shape, self._reach = cells.shape, int(-low[0])
        self.wrapped = self.table(cells.ravel(), torch.int64)

    def derive(self) -> tuple[Tensor, ...]:
        return ((self.weight * self.mask).contiguous(memory_format=torch.channels_last_3d),)

    def forward(self, features: Tensor) -> Tensor:
        cells = features.index_select(1, self.wrapped).unflatten(1, self._shape)
        return _convolve(cells, self.derived()[0], self.bias, (self._reach, 0, 0))


class TorusStem(Layer):
    def __init__(self, lattice: Lattice, width: int, offsets: Iterable[Offset]) -> None:
        super().__init__()
        self.conv = TorusConv(lattice, 2, width, offsets)
        self.layer_bias = nn.Parameter(torch.zeros(lattice.shape[0], 1, width))
        self.spread = self.table(_numbered(lattice.places[:, [1, 2, 3, 0]], (*lattice.shape, 2)).ravel(), torch.int64)

    def forward(self, detectors: Tensor) -> Tensor:
        cells = functional.pad(detectors, (0, 1)).index_select(1, self.spread).unflatten(1, (-1, 2))
        features: Tensor = self.conv(cells).unflatten(1, (len(self.layer_bias), -1)) + self.layer_bias
        return features.flatten(1, 2)


def cofiring_offsets(lattice: Lattice, faults: Faults) -> set[Offset]:
    """Between two detectors that one fault fires."""
    places = lattice.places[:, 1:].tolist()
    groups = {tuple(target for target in symptom if target < faults.detectors) for _, symptom in faults}
    return _offsets(lattice, ([places[detector] for detector in group] for group in groups))


def tanner_offsets(lattice: Lattice) -> set[Offset]:
    """Between two checks that share a data qubit, within one layer of each other."""
    checks = lattice.memory.checks
    groups = (
        [[0, *lattice.sites[ancilla]] for ancilla, check in checks.items() if qubit in check]
        for qubit in frozenset().union(*checks.values())
    )
    return {(layer, row, column) for _, row, column in _offsets(lattice, groups) for layer in (-1, 0, 1)}


def _offsets(lattice: Lattice, groups: Iterable[list[list[int]]]) -> set[Offset]:
    rows, columns = lattice.size
    pairs = (pair for group in groups for pair in itertools.product(group, repeat=2))
    return {(0, 0, 0)} | {(a[0] - b[0], (a[1] - b[1]) % rows, (a[2] - b[2]) % columns) for a, b in pairs}


class Block(nn.Module):
    """A residual bottleneck, which starts as the identity."""

    def __init__(self, width: int, conv: nn.Module) -> None:
        super().__init__()
        self.norm, self.down, self.conv = nn.LayerNorm(width), nn.Linear(width, width // 4), conv
        self.up = nn.Linear(width // 4, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.up(functional.silu(self.conv(functional.silu(self.down(self.norm(features))))))
        return features + change


def trunk(lattice: Lattice, faults: Faults, width: int, blocks: int, *, plain: bool) -> nn.Sequential:
    """CoDecoder's. Cascade's is `plain`: each detector is embedded alone, and both types share the blocks' weights."""
    stem: nn.Module
    convs: list[nn.Module]
    if lattice.periodic:
        stem = TorusStem(lattice, width, [(0, 0, 0)] if plain else cofiring_offsets(lattice, faults))
        offsets = tanner_offsets(lattice)
        convs = [TorusConv(lattice, width // 4, width // 4, offsets) for _ in range(blocks)]
    else:
        stem = GridStem(lattice, width, (1, 1, 1) if plain else (3, 5, 5))
        convs = [GridConv(lattice, width // 4, 1 if plain else 2) for _ in range(blocks)]
    return nn.Sequential(stem, *(Block(width, conv) for conv in convs))
