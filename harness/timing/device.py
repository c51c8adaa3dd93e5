"""Time on the card itself, by CUDA events around replays of a CUDA graph. Needs a CUDA build of torch."""

import time
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from harness.codes.experiment import Experiment
from harness.decoders.calling import Method, unpack
from harness.decoders.interface import Bits, DeviceHooks
from harness.errors import HarnessError
from harness.workers.process import Note

_BLOCK = 100
"""Replays that are queued before the host waits for the card."""
_HEAD_START_CYCLES = 20_000_000
"""The card spins while a block is queued, so that no interval includes waiting for the host."""


class Replayer:
    """Captures the decoder's `run` on one shot, and replays it with each shot already on the card."""

    def __init__(self, hooks: DeviceHooks, experiment: Experiment) -> None:
        self._hooks = hooks
        self._format = Method("run", hooks.run, experiment.detectors, experiment.observables)
        self._input = hooks.upload(np.zeros((1, experiment.detectors), np.uint8))
        self._stream: Any = torch.cuda.Stream()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # libraries allocate on their first calls, which a capture forbids
                hooks.run(self._input)
        self._stream.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._output = hooks.run(self._input)
        self._events: list[Any] = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(_BLOCK)]

    def time(self, shots: Bits) -> tuple[NDArray[np.int64], Bits]:
        times, answers = [], []
        for first in range(0, len(shots), _BLOCK):
            rows = unpack(shots[first : first + _BLOCK], self._format.detectors)
            events = self._events[: len(rows)]
            with torch.cuda.stream(self._stream):
                block = self._hooks.upload(rows)
                outputs = self._output.new_empty((len(rows), *self._output.shape[1:]))
                torch.cuda._sleep(_HEAD_START_CYCLES)
                for i, (start, stop) in enumerate(events):
                    self._input.copy_(block[i : i + 1])
                    start.record(self._stream)
                    self._graph.replay()
                    stop.record(self._stream)
                    outputs[i : i + 1].copy_(self._output)
            self._stream.synchronize()
            times += [round(start.elapsed_time(stop) * 1e6) for start, stop in events]
            answers.append(self._format.answers([rows], [outputs.float().cpu().numpy()]).rows)
        return np.array(times, np.int64), np.concatenate(answers)


class Load:
    """The pre-screen's workload: 1 GiB held, and half-precision matrix products."""

    def __init__(self, note: Note) -> None:
        note("loading the card")

    def start(self) -> None:
        if not torch.cuda.is_available():
            raise HarnessError("The GPU pre-screen needs a CUDA build of torch that can see the card.")
        self._held = torch.empty(2**30, dtype=torch.uint8, device="cuda")
        self._matrix = torch.randn(2048, 2048, dtype=torch.float16, device="cuda")
        self.run(0.2)

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for _ in range(20):
                torch.mm(self._matrix, self._matrix)
            torch.cuda.synchronize()
