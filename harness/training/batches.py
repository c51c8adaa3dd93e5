"""Fresh shots for training, under tags that no plan may use."""

import dataclasses
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from harness.codes.experiment import Experiment
from harness.shots import seeds
from harness.shots.stream import MAX_SHOTS, Stream, choose_sampler

_POOL_BYTES = 2**22
_MOST_POOL_STEPS = 64


class Batches:
    """Shots are drawn a pool ahead on a second thread, and cross to the device packed, so a card never waits."""

    def __init__(self, experiment: Experiment, purpose: str, seed: int, batch: int, device: torch.device) -> None:
        self._experiment, self._batch, self._device = experiment, batch, device
        self.steps = max(1, min(_MOST_POOL_STEPS, 8 * _POOL_BYTES // experiment.detectors // batch))
        sampler = choose_sampler(experiment, None, "")
        self._full = Stream(
            experiment, sampler, seeds.from_seed(seed), seeds.tag(purpose), MAX_SHOTS, self.steps * batch
        )
        self._streams = {1.0: self._full}
        self._thread = ThreadPoolExecutor(1)
        self._ahead: dict[tuple[int, float], Future[list[Tensor]]] = {}
        self._pool: tuple[int, list[Tensor]] = -1, []
        self._shifts = torch.arange(8, dtype=torch.uint8, device=device)

    def get(self, step: int, noise: float = 1.0) -> tuple[Tensor, Tensor]:
        """A step's detectors and observables, as floats. A whole pool has the `noise` of its first step."""
        pool, place = divmod(step, self.steps)
        if pool != self._pool[0]:
            drawn = self._ahead.get((pool, noise)) or self._thread.submit(self._draw, pool, noise)
            self._ahead = {(pool + 1, noise): self._thread.submit(self._draw, pool + 1, noise)}
            self._pool = pool, [rows.to(self._device, non_blocking=True) for rows in drawn.result()]
        counts = self._experiment.detectors, self._experiment.observables
        detectors, observables = (
            (rows[place * self._batch : (place + 1) * self._batch, :, None] >> self._shifts & 1)
            .flatten(1)[:, :count]
            .float()
            for rows, count in zip(self._pool[1], counts, strict=True)
        )
        return detectors, observables

    def _draw(self, pool: int, noise: float) -> list[Tensor]:
        if noise not in self._streams:
            faults = self._experiment.faults
            scaled = dataclasses.replace(faults, probabilities=(faults.probabilities * noise).clip(max=1))
            self._streams[noise] = dataclasses.replace(
                self._full, experiment=dataclasses.replace(self._experiment, faults=scaled)
            )
        chunk = self._streams[noise].draw(pool)
        packed = [torch.from_numpy(rows) for rows in (chunk.detectors, chunk.observables)]
        return [rows.pin_memory() for rows in packed] if self._device.type == "cuda" else packed

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
