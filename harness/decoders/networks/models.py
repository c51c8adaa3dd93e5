"""The networks, whole. Each takes (shots, detectors) floats of 0 and 1."""

from typing import Self

import stim
import torch
from torch import Tensor, nn
from torch.nn import functional

from harness.codes.faults import Faults
from harness.codes.lattice import Lattice
from harness.codes.memory import Memory
from harness.decoders.networks import heads, trunks
from harness.decoders.networks.card import Architecture
from harness.decoders.networks.layers import Layer
from harness.errors import HarnessError


class Network(Layer):
    def __init__(self, observables: int, values: int) -> None:
        super().__init__()
        self.values = values
        """About how many numbers a shot's features have."""
        self.powers = self.table([2**bit for bit in range(min(observables, heads.MOST_CLASS_BITS))], torch.int64)
        self._observables = observables

    def scores(self, detectors: Tensor) -> Tensor:
        """A logit for each observable, or a score for each class. Class y has the index sum(2^j y_j)."""
        raise NotImplementedError

    def loss(self, detectors: Tensor, observables: Tensor, lines: bool) -> tuple[Tensor, Tensor]:
        """The cross-entropy of the decision, and that of the lines if they are supervised."""
        decision = self._entropy(self.scores(detectors), observables)
        return decision, torch.zeros_like(decision)

    def _entropy(self, scores: Tensor, observables: Tensor) -> Tensor:
        if scores.shape[1] == self._observables:
            return functional.binary_cross_entropy_with_logits(scores.float(), observables) * self._observables
        return functional.cross_entropy(scores.float(), (observables.long() * self.powers).sum(1))

    def forward(self, detectors: Tensor) -> tuple[Tensor, Tensor]:
        """The predicted flips, and how far the best class lies above the second."""
        scores = self.scores(detectors).float()
        if scores.shape[1] == self._observables:
            return scores > 0, scores.abs().amin(1)
        best, classes = scores.topk(2)
        return classes[:, :1] // self.powers % 2 == 1, self.confidence(scores, best)

    def confidence(self, scores: Tensor, best: Tensor) -> Tensor:
        return best[:, 0] - best[:, 1]

    def deployed(self, device: torch.device) -> Self:
        self.to(device).eval().requires_grad_(False)
        for module in self.modules():
            if isinstance(module, Layer):
                module.fold()
        return self


class Convolutional(Network):
    """CoDecoder, on the surface code or a torus, or Cascade."""

    def __init__(self, architecture: Architecture, lattice: Lattice, faults: Faults) -> None:
        width, cascade = architecture.width, architecture.network == "cascade"
        super().__init__(faults.observables, width * max(faults.detectors, len(lattice.lines)))
        self.trunk = trunks.trunk(lattice, faults, width, architecture.blocks, plain=cascade)
        self.head: heads.Head
        if cascade:
            self.head = heads.Support(lattice, width)
        elif architecture.head == "pooled":
            self.head = heads.Pooled(lattice, width)
        elif not lattice.periodic:
            rows = range(len(lattice.lines))
            self.head = heads.LineVote(lattice, width, rows if architecture.head == "lines" else [len(rows) // 2])
        elif architecture.head == "lines":
            self.head = heads.ClassScore(lattice, width)
        else:
            raise HarnessError("a torus has no centre line.")
        self.periodic = lattice.periodic

    def scores(self, detectors: Tensor) -> Tensor:
        scores: Tensor = self.head(self.trunk(detectors), detectors)[0]
        return scores

    def loss(self, detectors: Tensor, observables: Tensor, lines: bool) -> tuple[Tensor, Tensor]:
        scores, logits = self.head(self.trunk(detectors), detectors)
        decision = self._entropy(scores, observables)
        if not lines:
            return decision, torch.zeros_like(decision)
        flips = self.head.line_flips(detectors, observables)
        return decision, functional.binary_cross_entropy_with_logits(logits.float(), flips)


class Gated(Network):
    """A perceptron whose confidence is the probability of its likeliest class."""

    def __init__(self, width: int, detectors: int, observables: int) -> None:
        super().__init__(observables, max(width, detectors))
        if observables > heads.MOST_CLASS_BITS:
            raise HarnessError(
                f"the MLP takes at most {heads.MOST_CLASS_BITS} observables, and there are {observables}."
            )
        sizes = [(detectors, width), (width, width), (width, width // 2), (width // 2, 2**observables)]
        first, second, third, last = linears = [nn.Linear(*size) for size in sizes]
        for linear in linears:
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)
        self.layers = nn.Sequential(
            first, nn.ReLU(), nn.Dropout(0.2), second, nn.ReLU(), nn.Dropout(0.2), third, nn.ReLU(), last
        )

    def scores(self, detectors: Tensor) -> Tensor:
        scores: Tensor = self.layers(detectors)
        return scores

    def confidence(self, scores: Tensor, best: Tensor) -> Tensor:
        return 1 / (scores - best[:, :1]).exp().sum(1)


def build(architecture: Architecture, model: stim.DetectorErrorModel, circuit: stim.Circuit | None) -> Network:
    if architecture.network == "mlp":
        return Gated(architecture.width, model.num_detectors, model.num_observables)
    if circuit is None:
        raise HarnessError(f"{architecture.network} finds its lattice from the gates. Give a circuit, not a model.")
    return Convolutional(architecture, Lattice.of(Memory.of(circuit)), Faults.of(model))
