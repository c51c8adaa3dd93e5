"""What runs inside a timed process, and inside the untimed one that checks its answers."""

import gc
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.codes.experiment import Experiment
from harness.decoders.build import blaming, load
from harness.decoders.calling import Decoder, settle
from harness.decoders.composition import assemble
from harness.decoders.interface import Bits, Recipe
from harness.records.timing import Setting
from harness.timing import host
from harness.workers.process import Note

Times = NDArray[np.int64]

_REWARM_EVERY = 10
_USUAL_COLLECTION = 700
"""Python 3.11's threshold, which every timed process gets. A worker raises it for its start-up."""
_PREPARED_SHOTS = 512
"""How many single shots are unpacked ahead of their calls."""


@dataclass(frozen=True)
class Lap:
    """One slice. Only `ns` is time inside the decoder."""

    ns: int
    wall_ns: int
    cpu_ns: int
    wait_ns: int | None
    read_bytes: int | None


@dataclass(frozen=True)
class Summary:
    answers: Bits
    times: Times
    repeat_gain: float | None
    build_ns: int
    first_call_ns: int
    peak_bytes: int
    timer_ns: int


def time_calls(call: Callable[[Bits], Any], arguments: list[Bits]) -> tuple[list[int], list[Any]]:
    """Nothing but the call lies between the two readings of the clock."""
    clock, times, returned = time.perf_counter_ns, [], []
    for argument in arguments:
        start = clock()
        raw = call(argument)
        stop = clock()
        times.append(stop - start)
        returned.append(settle(raw))
    return times, returned


def timer_ns() -> int:
    """What two readings of the clock differ by with nothing between them."""
    clock = time.perf_counter_ns
    return int(statistics.median([-clock() + clock() for _ in range(1001)]))


def _cpu_ns() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time_ns() + int((children.ru_utime + children.ru_stime) * 1e9)


class Stopwatch:
    def __init__(self, note: Note) -> None:
        self._note = note
        self._laps: dict[int, tuple[Times, Bits]] = {}

    def build(self, recipe: Recipe, experiment: Experiment, setting: Setting, shots: Bits) -> None:
        self._name, self._shots = recipe.name, shots
        self._note(f'decoder "{recipe.name}" was being built for timing')
        with blaming(recipe.name, "being built for timing"):
            for leaf in recipe.leaves():  # importing is no part of the build time
                load(leaf)
            started = time.perf_counter_ns()
            decoder = assemble(recipe, experiment)
            self._build_ns = time.perf_counter_ns() - started
            self._method = decoder.batched if setting.mode == "batched" else decoder.single
            self._batch = min(setting.batch, recipe.batch or setting.batch)
            self._call = _synchronised(self._method.call, getattr(decoder.native, "synchronize", None))
            # Extra calls would change the history of a decoder that may have a memory.
            self._rewarms = decoder.pure and setting.mode == "single"
            self._decode: Callable[[Bits], tuple[Times, Bits]] = self._on_host
            if setting.mode == "device":
                from harness.timing.device import Replayer  # imports torch

                self._decode = Replayer(decoder.native, experiment).time
        self._note(f'decoder "{recipe.name}" was being timed')

    def warm(self, shots: Bits) -> float:
        """Returns the nanoseconds that the timing shots are likely to take."""
        self._warm = shots
        with blaming(self._name, "warming up"):
            self._first_call_ns = int(self._decode(shots[:1])[0][0])
            gc.collect()
            gc.freeze()
            gc.set_threshold(_USUAL_COLLECTION)
            return float(self._decode(shots[1:])[0].sum()) / (len(shots) - 1) * len(self._shots)

    def lap(self, start: int, stop: int, at: int = 0) -> Lap:
        """Decode these timing shots, once the monotonic clock reaches `at`."""
        while time.monotonic_ns() < at:
            pass
        read, wait, wall = host.read_bytes(), host.wait_ns(), time.perf_counter_ns()
        cpu, own = _cpu_ns(), time.thread_time_ns()
        with blaming(self._name, "being timed"):
            # The other windows' turns have emptied the caches. Some warm-up shots fill them again, uncounted.
            warm = self._warm[: (stop - start) // _REWARM_EVERY if self._rewarms else 0]
            times, answers = self._decode(np.concatenate([warm, self._shots[start:stop]]))
            times, _ = self._laps[start] = times[len(warm) :], answers[len(warm) :]
        own, cpu = time.thread_time_ns() - own, _cpu_ns() - cpu
        wait, wall = host.since(wait, host.wait_ns()), time.perf_counter_ns() - wall
        if wait is not None:  # waiting for the decoder's own threads is part of its time
            wait = max(0, wait - max(0, cpu - own))
        return Lap(int(times.sum()), wall, cpu, wait, host.since(read, host.read_bytes()))

    def finish(self, unseen: list[Bits]) -> Summary:
        """`unseen` are groups of syndromes that it has not met. Each is decoded twice, to reveal a cache."""
        peak = host.peak_bytes()
        with blaming(self._name, "after being timed"):
            pairs = [[float(np.median(self._decode(group)[0])) for _ in range(2)] for group in unseen]
        times, answers = zip(*self._laps.values(), strict=True)
        return Summary(
            np.concatenate(answers),
            np.concatenate(times),
            min((first / max(second, 1) for first, second in pairs), default=None),
            self._build_ns,
            self._first_call_ns,
            peak,
            timer_ns(),
        )

    def _on_host(self, shots: Bits) -> tuple[Times, Bits]:
        times, answers = [], []
        step = self._batch * max(1, _PREPARED_SHOTS // self._batch)
        for start in range(0, len(shots), step):
            arguments = self._method.arguments(shots[start : start + step], self._batch)
            taken, returned = time_calls(self._call, arguments)
            times += taken
            answers.append(self._method.answers(arguments, returned).rows)
        return np.array(times, np.int64), np.concatenate(answers)


def _synchronised(call: Callable[[Bits], Any], synchronize: Callable[[], None] | None) -> Callable[[Bits], Any]:
    """Work that is still queued on a device belongs to the call that queued it."""
    if synchronize is None:
        return call

    def host_to_host(argument: Bits) -> Any:
        raw = call(argument)
        synchronize()
        return raw

    return host_to_host


class Untimed:
    """Decodes as the accuracy read does, unpinned."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._kept: Decoder | None = None

    def answers(self, recipe: Recipe, experiment: Experiment, warm: Bits, shots: Bits) -> Bits:
        self._note(f'decoder "{recipe.name}" was making its untimed pass')
        with blaming(recipe.name, "in its untimed pass"):
            decoder = self._kept or assemble(recipe, experiment)
            if decoder.pure:
                self._kept = decoder
            else:  # give it the history that the timed process had
                decoder.decode(warm[:1])
                decoder.decode(warm[1:])
            return decoder.decode(shots)
