"""A set of shots: which sampler draws it, from which seeds, in which chunks."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import stim
from numpy.typing import NDArray

from harness.codes.experiment import Experiment
from harness.errors import HarnessError
from harness.shots import seeds

SamplerName = Literal["portable", "stim"]
Bits = NDArray[np.uint8]

CHUNK = 10_000
MAX_SHOTS = 10**12
MAX_CHUNK_BYTES = 2**31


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
def sampler_for(experiment: Experiment, name: SamplerName) -> Sampler:
    if name == "stim":
        return StimSampler(experiment)
    from harness.shots.portable import PortableSampler  # numba is slow to import

    return PortableSampler(experiment.faults)


def choose_sampler(experiment: Experiment, wanted: SamplerName | None, name: str) -> SamplerName:
    """The portable sampler, wherever the error model is exactly the circuit's distribution."""
    if wanted == "portable" and not experiment.exact:
        raise HarnessError(
            f"{name}: its error model only approximates the circuit, which has disjoint channels or heralded "
            'erasure, so the portable sampler would draw wrong shots. Use the sampler "stim".'
        )
    return wanted or ("portable" if experiment.exact else "stim")


@dataclass(frozen=True)
class Chunk:
    index: int
    seed: int
    detectors: Bits
    observables: Bits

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

    def __post_init__(self) -> None:
        if not 1 <= self.shots <= MAX_SHOTS:
            raise HarnessError(f"The number of shots must be from 1 to {MAX_SHOTS:,}, not {self.shots:,}.")
        if (size := self.size(0) * (self.experiment.detectors + 7) // 8) > MAX_CHUNK_BYTES:
            raise HarnessError(
                f"A chunk of {self.size(0):,} shots would take {size:,} bytes, and the limit is "
                f"{MAX_CHUNK_BYTES:,}. Give the set a smaller chunk."
            )

    @property
    def chunks(self) -> int:
        return -(-self.shots // self.chunk)

    def size(self, index: int, limit: int | None = None) -> int:
        """How many shots of chunk `index` lie among the stream's first `limit`."""
        return max(0, min(self.chunk, min(self.shots, limit or self.shots) - index * self.chunk))

    def seed(self, index: int) -> int:
        return seeds.chunk_seed(self.randomness, self.tag, index)

    def draw(self, index: int) -> Chunk:
        seed = self.seed(index)
        return Chunk(index, seed, *sampler_for(self.experiment, self.sampler).sample(seed, self.size(index)))

    def draw_all(self) -> tuple[Bits, Bits]:
        chunks = [self.draw(index) for index in range(self.chunks)]
        return np.concatenate([c.detectors for c in chunks]), np.concatenate([c.observables for c in chunks])


def seeded(loaded: Experiment, sampler: SamplerName | None, seed: int, shots: int, name: str) -> Stream:
    """The shots that `compare` and `sample` both give for a seed."""
    return Stream(loaded, choose_sampler(loaded, sampler, name), seeds.from_seed(seed), seeds.tag("exploratory"), shots)
