"""How a network is trained. The defaults are those of the CoDecoder paper."""

import math
from typing import Literal

from pydantic import Field

from harness.decoders.networks.card import Part

_FINAL_RATE = 0.02
_RAMP_STEPS = 32


class Recipe(Part):
    shots: int = Field(ge=1, le=10**12)
    minutes: float | None = Field(None, gt=0)
    batch: int = Field(1024, ge=1, le=2**20)
    rate: float = Field(1e-3, gt=0, le=1)
    warmup: int = Field(1000, ge=0)
    line_loss: bool
    ramp_from: float = Field(1.0, gt=0, le=4)
    ramp_share: float = Field(0.25, gt=0, le=1)
    precision: Literal["bf16", "fp32"] = "bf16"
    seed: int = Field(0, ge=0, lt=2**63)

    def progress(self, shots: int, seconds: float) -> float:
        """How much of the budget is spent. Every schedule follows this, so a time limit cuts none short."""
        return max(shots / self.shots, seconds / 60 / (self.minutes or math.inf))

    def rate_at(self, step: int, progress: float) -> float:
        """The warm-up is cut to a tenth of a short run."""
        warm = min(1.0, max((step + 1) / (self.warmup + 1), 10 * progress))
        return self.rate * warm * (_FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2)

    def noise_at(self, progress: float) -> float:
        """The share of the circuit's noise. It rises in steps, since each needs its own sampler."""
        risen = math.floor(_RAMP_STEPS * progress / self.ramp_share) / _RAMP_STEPS
        return 1.0 if risen >= 1 else self.ramp_from + (1 - self.ramp_from) * risen
