"""A set of shots: which sampler draws it, from which seeds, in which chunks."""

import functools
import hashlib
import sys
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, TypeVar

import numpy as np
import stim
from numpy.typing import NDArray

from harness.codes.experiment import Experiment
from harness.errors import HarnessError
from harness.shots import seeds
from harness.shots.portable import PortableSampler, is_light
from harness.shots.recorded import Bits, Recorded

SamplerName = Literal["portable", "stim"]

T = TypeVar("T", bound=np.generic)

CHUNK = 10_000
MAX_SHOTS = 10**12
MAX_CHUNK_BYTES = 2**31
_LEAST_KEPT = 1e-4


class Sampler(Protocol):
    def sample(self, seed: int, shots: int) -> tuple[Bits, Bits]:
        """Detection events and observables, a row per shot, bit-packed little-endian."""


class StimSampler:
    """Stim's own sampler. What a seed gives changes with Stim's version and with the number of shots."""

    def __init__(self, experiment: Experiment) -> None:
        circuit = experiment.circuit
        self._source = stim.Circuit(circuit) if circuit else stim.DetectorErrorModel(experiment.model)

    def sample(self, seed: int, shots: int) -> tuple[Bits, Bits]:
        if isinstance(self._source, stim.Circuit):
            sampler = self._source.compile_detector_sampler(seed=seed)
            detectors, observables = sampler.sample(shots, separate_observables=True, bit_packed=True)
        else:
            detectors, observables, _ = self._source.compile_sampler(seed=seed).sample(shots, bit_packed=True)
        return np.ascontiguousarray(detectors), np.ascontiguousarray(observables)


@functools.lru_cache(maxsize=2)
def sampler_for(experiment: Experiment, name: SamplerName, interpreted: bool) -> Sampler:
    if name == "stim":
        return StimSampler(experiment)
    return PortableSampler(experiment.faults, interpreted=interpreted)


def choose_sampler(experiment: Experiment, wanted: SamplerName | None, name: str) -> SamplerName:
    """The portable sampler, wherever the error model is exactly the circuit's distribution."""
    if wanted == "portable" and not experiment.exact:
        raise HarnessError(
            f"{name}: its error model only approximates the circuit, which has disjoint channels or heralded "
            'erasure, so the portable sampler would draw wrong shots. Use the sampler "stim".'
        )
    return wanted or ("portable" if experiment.exact else "stim")


def require_count(shots: int) -> None:
    if not 1 <= shots <= MAX_SHOTS:
        raise HarnessError(f"The number of shots must be from 1 to {MAX_SHOTS:,}, not {shots:,}.")


@dataclass(frozen=True)
class Chunk:
    index: int
    seed: int
    detectors: Bits
    observables: Bits
    keep: NDArray[np.int64] | None = None
    """The shots that post-selection keeps, if there is any."""
    predictions: dict[str, Bits] = field(default_factory=dict)
    """Those that were recorded with the shots, by decoder."""

    def kept(self, rows: NDArray[T]) -> NDArray[T]:
        return rows if self.keep is None else rows[self.keep]

    def kept_among(self, shots: int) -> int:
        return shots if self.keep is None else int(np.searchsorted(self.keep, shots))

    def numbers(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """From positions among the kept shots to shots of the chunk."""
        return positions if self.keep is None else self.keep[positions]

    def discarded(self) -> list[int] | None:
        return None if self.keep is None else np.delete(np.arange(len(self.detectors)), self.keep).tolist()

    def flipped(self) -> int:
        truth = self.kept(self.observables)
        return int(np.count_nonzero(truth if truth.shape[1] == 1 else truth.any(axis=1)))

    def sha256(self) -> str:
        digest = hashlib.sha256(self.detectors.data)
        digest.update(self.observables.data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Stream:
    experiment: Experiment
    sampler: SamplerName
    randomness: bytes
    tag: str
    shots: int
    chunk: int = CHUNK
    recorded: Recorded | None = None
    """Shots that stand in for the sampler's."""

    def __post_init__(self) -> None:
        require_count(self.shots)
        if (size := self.size(0) * (self.experiment.detectors + 7) // 8) > MAX_CHUNK_BYTES:
            raise HarnessError(
                f"A chunk of {self.size(0):,} shots would take {size:,} bytes, and the limit is "
                f"{MAX_CHUNK_BYTES:,}. Give the set a smaller chunk."
            )

    @property
    def chunks(self) -> int:
        return -(-self.shots // self.chunk)

    @functools.cached_property
    def light(self) -> bool:
        return is_light(self.experiment.faults, self.shots)

    def size(self, index: int, limit: int | None = None) -> int:
        """How many shots of chunk `index` lie among the stream's first `limit`."""
        return max(0, min(self.chunk, min(self.shots, self.shots if limit is None else limit) - index * self.chunk))

    def seed(self, index: int) -> int:
        return seeds.chunk_seed(self.randomness, self.tag, index)

    def draw(self, index: int) -> Chunk:
        seed, predictions = self.seed(index), {}
        if self.recorded is None:
            sampler = sampler_for(self.experiment, self.sampler, "numba" not in sys.modules and self.light)
            detectors, observables = sampler.sample(seed, self.size(index))
        else:
            rows = slice(index * self.chunk, index * self.chunk + self.size(index))
            detectors, observables = self.recorded.detectors[rows], self.recorded.observables[rows]
            predictions = {name: answers[rows] for name, answers in self.recorded.predictions.items()}
        keep = None
        if self.experiment.postselected:
            mask = np.packbits(
                np.isin(range(self.experiment.detectors), self.experiment.postselected), bitorder="little"
            )
            keep = np.flatnonzero(~(detectors & mask).any(axis=1))
        return Chunk(index, seed, detectors, observables, keep, predictions)

    def draw_all(self) -> tuple[Bits, Bits]:
        """`shots` shots that pass post-selection, drawing past the stream's end if some do not."""
        endless = replace(self, shots=MAX_SHOTS) if self.experiment.postselected else self
        detectors, observables, count = list[Bits](), list[Bits](), 0
        while count < self.shots:
            chunk = endless.draw(len(detectors))
            detectors.append(chunk.kept(chunk.detectors))
            observables.append(chunk.kept(chunk.observables))
            count += len(detectors[-1])
            if count + 10 < _LEAST_KEPT * len(detectors) * self.chunk:
                raise HarnessError(f"Post-selection keeps under 1 shot in {1 / _LEAST_KEPT:,.0f}. Check its detectors.")
        return np.concatenate(detectors)[: self.shots], np.concatenate(observables)[: self.shots]


def seeded(
    loaded: Experiment, sampler: SamplerName | None, seed: int, shots: int, name: str, recorded: Recorded | None = None
) -> Stream:
    """The shots that `compare` and `sample` both give for a seed."""
    chosen = choose_sampler(loaded, sampler, name)
    return Stream(loaded, chosen, seeds.from_seed(seed), seeds.tag("exploratory"), shots, recorded=recorded)
