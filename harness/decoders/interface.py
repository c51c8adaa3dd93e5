"""What a decoder looks like. It is a convention: there is no class to inherit from.

A decoder is built as `factory(model, **options)` from a `stim.DetectorErrorModel`, and also gets
`circuit=` if it has a parameter of that name. It needs at least one method of `Decodes`,
`DecodesBatches` and `DecodesPacked`. It may set `pure = True` if each answer depends on that
shot's syndrome alone, and then `relevant`, a boolean for each detector, if some never change an
answer. A decoder on a GPU may add the methods of `DeviceHooks`, and one in a joint decision needs `Scores`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bits = NDArray[np.uint8]


@dataclass(frozen=True)
class Answers:
    """Predictions with extras. From a batch method, each has one entry or row per shot."""

    predictions: ArrayLike
    gave_up: ArrayLike | None = None
    """True where the decoder has no answer. Such a shot counts as a failure."""
    confidence: ArrayLike | None = None
    """Larger where the decoder is surer."""


class Decodes(Protocol):
    def decode(self, detectors: Bits) -> ArrayLike | Answers | None:
        """From a 0 or 1 per detector to a 0 or 1 per observable. None gives up."""


class DecodesBatches(Protocol):
    def decode_batch(self, detectors: Bits) -> ArrayLike | Answers:
        """From (shots, detectors) to (shots, observables), a 0 or 1 in each place."""


class DecodesPacked(Protocol):
    def decode_packed(self, detectors: Bits) -> ArrayLike | Answers:
        """As `decode_batch`, with the rows of both bit-packed little-endian, as in Stim's b8."""


class Scores(Protocol):
    def scores(self, detectors: Bits) -> ArrayLike:
        """For each unpacked shot, a logit for each observable's flip, or a score for each class of flips."""


class DeviceHooks(Protocol):
    def upload(self, detectors: Bits) -> Any:
        """Copy an unpacked batch to the card, as one torch tensor."""

    def run(self, batch: Any) -> Any:
        """Queue the work for an uploaded batch, giving a (shots, observables) tensor of 0 and 1."""

    def synchronize(self) -> None:
        """Wait until the card has finished all queued work."""


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to build a decoder."""

    name: str
    use: str
    """A preset, or `module:attribute`. Empty for a composition, and for predictions that were made elsewhere."""
    options: dict[str, Any] = field(default_factory=dict)
    pure: bool | None = None
    """Overrides the decoder's own declaration."""
    batch: int | None = None
    """The most shots in one call."""
    routing: "Routing | None" = None

    def on_engine(self, engine: str) -> "Recipe":
        return replace(self, options=self.options | {"engine": engine})

    def leaves(self) -> list["Recipe"]:
        """The decoders that it is made of, in the order in which a shot meets them."""
        if self.routing is None:
            return [self]
        return [self.routing.frontend, *(self.routing.fallback.leaves() if self.routing.fallback else [])]


@dataclass(frozen=True)
class Routing:
    frontend: Recipe
    fallback: Recipe | None
    """None where another host reads it."""
    threshold: float
    weight: float | None = None
    """Of the fallback's scores, in a joint decision."""
