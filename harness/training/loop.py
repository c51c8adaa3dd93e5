"""The training loop, with its weight average, its checkpoints and its check for a run that does not train."""

import contextlib
import copy
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness import files
from harness.codes.experiment import Experiment
from harness.decoders.networks.models import Network
from harness.errors import HarnessError
from harness.progress import Progress
from harness.training.batches import Batches
from harness.training.recipe import Recipe

CHECKPOINT_S = 60.0
STUCK_SHOTS = 20_000_000
_STUCK_WITHIN = 0.01
_AVERAGE = 0.999
_CPU_VALUES = 2**20
"""On a CPU a batch goes through in pieces, whose features stay in the cache."""
_LARGEST_KEPT_BYTES = 2**25 - 2**16
_HELD_OUT_BATCH, _HELD_OUT_STEPS = 500, 40


@dataclass(frozen=True)
class Score:
    """On held-out shots, beside those of the best constant guess."""

    shots: int
    failures: int
    constant_failures: int
    loss: float
    constant_loss: float

    @property
    def stuck(self) -> bool:
        return not self.loss < (1 - _STUCK_WITHIN) * self.constant_loss


class Trainer:
    def __init__(self, network: Network, experiment: Experiment, recipe: Recipe, device: torch.device) -> None:
        self.network, self._experiment, self._recipe, self._device = network.to(device), experiment, recipe, device
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self.step, self.seconds = 0, 0.0
        # On a torus only the matrices decay.
        decays = {
            name: not getattr(network, "periodic", False) or (name.endswith("weight") and weight.dim() > 1)
            for name, weight in network.named_parameters()
        }
        groups = [
            {
                "params": [w for name, w in network.named_parameters() if decays[name] == kind],
                "weight_decay": 0.01 * kind,
            }
            for kind in set(decays.values())
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self._loss = network.loss
        # Once it has freed one such block, glibc keeps freed memory, and no step has to fault its pages in again.
        torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)

    def compile(self) -> None:
        self._loss = torch.compile(self.network.loss, dynamic=False)

    @property
    def shots(self) -> int:
        return self.step * self._recipe.batch

    def run(self, checkpoint: Path, identity: str, progress: Progress) -> None:
        if checkpoint.exists():
            self._restore(checkpoint, identity)
            progress.say(f"Resuming after {self.shots:,} shots.")
        saved, losses = self.seconds, list[Tensor]()
        try:
            for loss in self._steps(progress):
                losses.append(loss)
                if self.seconds >= saved + CHECKPOINT_S:
                    if not (mean := float(torch.stack(losses).mean())) < math.inf:
                        raise HarnessError(f"The loss became {mean} by {self.shots:,} shots. Lower --rate.")
                    self._save(checkpoint, identity)
                    progress.say(f"{self.shots:,} shots, {self.shots / self.seconds:,.0f} a second; loss {mean:.4f}")
                    saved, losses = self.seconds, []
        except (KeyboardInterrupt, SystemExit):
            self._save(checkpoint, identity)
            progress.say(f"Stopped after {self.shots:,} shots. The same command goes on from there.")
            raise

    def _steps(self, progress: Progress) -> Iterator[Tensor]:
        """Take steps until the budget is spent, giving each one's loss."""
        recipe, started = self._recipe, time.monotonic() - self.seconds
        done = recipe.progress(self.shots, self.seconds)
        with (
            contextlib.closing(
                Batches(self._experiment, "training", recipe.seed, recipe.batch, self._device)
            ) as batches,
            progress.task("Training", 100, "percent", 100 * done) as advance,
        ):
            while done < 1:
                # A pool has the noise of its first step, also in a run that resumes within it.
                first = self.step - self.step % batches.steps
                noise = recipe.noise_at(done * first / max(1, self.step))
                loss = self._learn(*batches.get(self.step, noise), done)
                self.seconds = time.monotonic() - started
                before, done = done, recipe.progress(self.shots, self.seconds)
                advance(100 * (min(1.0, done) - before))
                if self.shots - recipe.batch < STUCK_SHOTS <= self.shots:
                    self.require_trained()
                yield loss

    def _learn(self, detectors: Tensor, observables: Tensor, done: float) -> Tensor:
        recipe, total = self._recipe, torch.zeros((), device=self._device)
        piece = 1 << max(1, _CPU_VALUES // self.network.values).bit_length() - 1
        pieces = -(-recipe.batch // piece) if self._device.type == "cpu" else 1
        for own, truth in zip(detectors.chunk(pieces), observables.chunk(pieces), strict=True):
            with torch.autocast(self._device.type, torch.bfloat16, recipe.precision == "bf16"):
                decision, lines = self._loss(own, truth, recipe.line_loss)
            ((decision + lines) * (len(own) / recipe.batch)).backward()
            total += decision.detach() * (len(own) / recipe.batch)
        weights = list(self.network.parameters())
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = recipe.rate_at(self.step, done)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.step += 1
        with torch.no_grad():  # early on the average is shorter, or a short run would keep its random start
            torch._foreach_lerp_(
                list(self.average.parameters()), list[Tensor](weights), max(1 - _AVERAGE, 9 / (8 + self.step))
            )
        return total

    def require_trained(self) -> Score:
        """Score the averaged weights in full precision, at the circuit's own noise."""
        with contextlib.closing(Batches(self._experiment, "held-out", 0, _HELD_OUT_BATCH, self._device)) as batches:
            drawn = [batches.get(step) for step in range(_HELD_OUT_STEPS)]
        truth = torch.cat([observables for _, observables in drawn])
        counts = truth.unique(dim=0, return_counts=True)[1].double()
        found = Score(
            shots=len(truth),
            failures=sum(int((self.average(shots)[0] != own).any(1).sum()) for shots, own in drawn),
            constant_failures=len(truth) - int(counts.max()),
            loss=sum(float(self.average.loss(*batch, lines=False)[0]) for batch in drawn) / len(drawn),
            constant_loss=float(torch.special.entr(counts / len(truth)).sum()),
        )
        if found.stuck and found.failures >= (1 - _STUCK_WITHIN) * found.constant_failures:
            raise HarnessError(
                f"It did not train: after {self.shots:,} shots its loss is {found.loss:.4f}, and a constant guess has "
                f"{found.constant_loss:.4f}. Try more shots, --ramp-from 0.2, or --grow-from a smaller network."
            )
        return found

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "average": self.average, "optimiser": self._optimiser}

    def _save(self, path: Path, identity: str) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        state |= {"identity": identity, "step": self.step, "seconds": self.seconds, "random": torch.get_rng_state()}
        with files.replacing(path) as file:
            torch.save(state, file)

    def _restore(self, path: Path, identity: str) -> None:
        state = torch.load(path, "cpu", weights_only=True)
        if state["identity"] != identity:
            raise HarnessError(
                f"{path} is from a run with another circuit or other settings. Repeat those, or delete it."
            )
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.step, self.seconds = state["step"], state["seconds"]
        torch.set_rng_state(state["random"])
