"""From a trunk's features to scores: a logit for each observable, or a score for each class of flips."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn import functional

from harness.codes.lattice import Lattice
from harness.codes.memory import Qubits
from harness.decoders.networks.layers import Layer, exactly, parity, perceptron
from harness.decoders.networks.trunks import site_places
from harness.errors import HarnessError

_HEADS = 4
_POOL_SCALE = 64
MOST_CLASS_BITS = 16


class Head(Layer):
    """`forward` gives the scores, and a logit for the flip of each of its lines."""

    def __init__(self, lattice: Lattice, lines: Sequence[Qubits]) -> None:
        super().__init__()
        observables, detectors = lattice.memory.flips(lines)
        self.line_observables, self.line_detectors = self.table(observables), self.table(detectors)

    def line_flips(self, detectors: Tensor, observables: Tensor) -> Tensor:
        """The labels of the lines."""
        return (parity(detectors, self.line_detectors) - parity(observables, self.line_observables)).abs()

    def aligned(self, logits: Tensor, detectors: Tensor) -> Tensor:
        """Each line's logit as one for the parity of its observables."""
        return logits.float() * (1 - 2 * parity(detectors, self.line_detectors))


class _Attending(Head):
    def __init__(self, lattice: Lattice, lines: Sequence[Qubits], width: int) -> None:
        super().__init__(lattice, lines)
        self.norm, self.key = nn.LayerNorm(width), nn.Linear(width, width, bias=False)
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.shared = nn.Parameter(0.02 * torch.randn(width))
        self.read = perceptron(width, 1)

    def keyed(self, queries: Tensor) -> Tensor:
        """The matrix that takes a site's features to its key's product with each query, in each head."""
        keys: Tensor = self.key.weight.unflatten(0, (_HEADS, -1))
        return torch.einsum("jhk,hkc->jhc", queries.unflatten(1, (_HEADS, -1)), keys).flatten(0, 1) / math.sqrt(
            keys.shape[1]
        )


class LineVote(_Attending):
    """Eq. (4) of the CoDecoder paper, over these rows of the surface code."""

    def __init__(self, lattice: Lattice, width: int, rows: Sequence[int]) -> None:
        super().__init__(lattice, [lattice.lines[row] for row in rows], width)
        kind, layer, row, _ = site_places(lattice).T
        offsets = 2 * row - 1 - 2 * np.array(rows)[:, None]  # in half-lines
        span = torch.arange(offsets.min(), offsets.max() + 1)
        self.query = nn.Linear(width, width, bias=False)
        self.own = nn.Parameter(torch.zeros(len(rows), width))
        self.offset_bias = nn.Parameter((-1 - 0.25 * span.abs()).repeat(_HEADS, 2, 1))
        self.layer_bias = nn.Parameter(torch.zeros(_HEADS, 2, lattice.shape[0]))
        self.votes, self.vote_bias = nn.Parameter(torch.full((len(rows),), 1 / len(rows))), nn.Parameter(torch.zeros(1))
        self.offsets = self.table(kind * len(span) + offsets - offsets.min(), torch.int64)
        self.layers = self.table(kind * lattice.shape[0] + layer, torch.int64)

    def derive(self) -> tuple[Tensor, ...]:
        queries = self.shared + self.own
        bias = self.offset_bias.flatten(1)[:, self.offsets] + self.layer_bias.flatten(1)[:, None, self.layers]
        # The sum is linear, so the values and the output are projected after it: once a line, not once a site.
        out, value = self.out.weight.unflatten(1, (_HEADS, -1)), self.value.weight.unflatten(0, (_HEADS, -1))
        from_sums = torch.einsum("ohk,hkc->ohc", out, value).flatten(1) / _POOL_SCALE
        from_gates = (out * self.value.bias.unflatten(0, (_HEADS, -1))).sum(2) / _POOL_SCALE
        return (
            self.keyed(self.query(queries)),
            bias.permute(2, 1, 0).flatten(1),
            from_sums,
            from_gates,
            queries + self.out.bias,
        )

    def forward(self, features: Tensor, detectors: Tensor) -> tuple[Tensor, Tensor]:
        keyed, bias, from_sums, from_gates, base = self.derived()
        features = self.norm(features)
        gates = torch.sigmoid(functional.linear(features, keyed) + bias)
        sums = (gates.transpose(1, 2) @ features).unflatten(1, (-1, _HEADS)).flatten(2)
        gathered = functional.linear(sums, from_sums) + functional.linear(
            gates.sum(1).unflatten(1, (-1, _HEADS)), from_gates
        )
        logits = self.read(base + gathered).squeeze(2)
        return (self.aligned(logits, detectors) * self.votes).sum(1, keepdim=True) + self.vote_bias, logits


class ClassScore(_Attending):
    """Algorithm 1 of the CoDecoder paper: a query for each shift of each logical, and a score for each class."""

    def __init__(self, lattice: Lattice, width: int) -> None:
        super().__init__(lattice, lattice.lines, width)
        memory, (layers, rows, columns) = lattice.memory, lattice.shape
        count, sites = len(memory.logicals), rows * columns
        if count > MOST_CLASS_BITS:
            raise HarnessError(f"the class score takes at most {MOST_CLASS_BITS} observables, and there are {count}.")
        near = [[bool(memory.checks[guard] & logical) for guard in memory.guards] for logical in memory.logicals]
        self.own = nn.Parameter(torch.zeros(count, width))
        self.gate_bias = nn.Parameter(torch.zeros(_HEADS))
        self.position_bias = nn.Parameter(
            torch.where(torch.tensor(near), -1.0, -3.0)[:, None, None].repeat(1, _HEADS, layers, 1)
        )
        self.votes, self.class_bias = nn.Parameter(torch.full((count,), 1 / sites)), nn.Parameter(torch.zeros(count))
        row, column = np.divmod(np.arange(sites), columns)
        self.relative = self.table(
            (row - row[:, None]) % rows * columns + (column - column[:, None]) % columns, torch.int64
        )
        # A class's score is the Walsh-Hadamard transform of the votes, each placed at the class bits that it sums.
        functionals = np.concatenate(
            [self.line_observables.numpy().astype(int) @ 2 ** np.arange(count), 2 ** np.arange(count)]
        )
        distinct, which = np.unique(functionals, return_inverse=True)
        spectrum = np.full(2**count, len(distinct))
        spectrum[distinct] = np.arange(len(distinct))
        self.merge = self.table(-0.5 * (which[:, None] == np.arange(len(distinct) + 1)))
        self.spectrum = self.table(spectrum, torch.int64)
        self.high, self.low = (self.table(hadamard(2**bits)) for bits in (count // 2, count - count // 2))

    def derive(self) -> tuple[Tensor, ...]:
        gates = torch.sigmoid(self.position_bias)[..., self.relative].permute(1, 0, 3, 2, 4).flatten(3).flatten(1, 2)
        sites = len(self.relative)
        base = (self.shared + self.own).repeat_interleave(sites, 0)
        return self.keyed(self.shared[None]), gates / _POOL_SCALE, base, self.votes.repeat_interleave(sites)

    def forward(self, features: Tensor, detectors: Tensor) -> tuple[Tensor, Tensor]:
        keyed, position_gates, base, votes = self.derived()
        features = self.norm(features)
        gates = torch.sigmoid(functional.linear(features, keyed, self.gate_bias))
        values = self.value(features).unflatten(2, (_HEADS, -1)) * gates[..., None]
        sums = torch.einsum("hqs,bshk->bqhk", position_gates, values).flatten(2)
        logits = self.read(base + self.out(sums)).squeeze(2)
        with exactly(detectors):
            weighted, count = self.aligned(logits, detectors) * votes, len(self.class_bias)
            merged = weighted @ self.merge[:-count] + self.class_bias @ self.merge[-count:]
            spectrum = merged.index_select(1, self.spectrum).unflatten(1, (len(self.high), -1))
            return (self.high @ (spectrum @ self.low)).flatten(1), logits


class Pooled(Head):
    """Independent outputs from the mean over all sites. The lines' read-out serves only for training."""

    def __init__(self, lattice: Lattice, width: int) -> None:
        super().__init__(lattice, lattice.lines)
        self.sites = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU())
        self.position = nn.Parameter(torch.randn(len(site_places(lattice)), width))
        self.read = perceptron(2 * width, len(lattice.memory.logicals) + len(lattice.lines))

    def forward(self, features: Tensor, detectors: Tensor) -> tuple[Tensor, Tensor]:
        logits, lines = self.read(self.sites(features + self.position).mean(1)), len(self.line_detectors)
        return logits[:, :-lines], logits[:, -lines:]


class Support(Head):
    """Cascade's read-out: for each observable, the mean over the checks on its data qubits, in every layer."""

    def __init__(self, lattice: Lattice, width: int) -> None:
        super().__init__(lattice, lattice.memory.logicals)
        shares = np.zeros((len(lattice.memory.logicals), *lattice.size))
        for share, logical in zip(shares, lattice.memory.logicals, strict=True):
            for ancilla, check in lattice.memory.checks.items():
                share[lattice.sites[ancilla]] += len(check & logical)
        weights = shares[:, *site_places(lattice)[:, 2:].T]
        self.weights = self.table(weights / weights.sum(axis=1, keepdims=True))
        self.sites = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())
        self.own = nn.Parameter(torch.zeros(len(shares), width))
        self.read = perceptron(width, 1)

    def forward(self, features: Tensor, detectors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.read(self.weights @ self.sites(features) + self.own).squeeze(2)
        return logits, logits
