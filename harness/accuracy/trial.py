"""Trying a decoder on a few throw-away shots: does it work, how fast is it, and what does it use?"""

import dataclasses
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.codes.experiment import Experiment
from harness.decoders.build import blaming
from harness.decoders.calling import Decoder, Method
from harness.decoders.composition import assemble
from harness.decoders.interface import Bits, Recipe
from harness.errors import HarnessError
from harness.registration.plan_timing import Timing
from harness.workers.process import Note

_ENOUGH_S = 0.02
_SAMPLE_S = 0.5
_LEAST_SAMPLE = 4
_MOST_APART = 0.01
"""A network's rounding may depend on the batch size, and flip a rare answer."""


@dataclass(frozen=True)
class Speed:
    """Rough seconds, for planning only."""

    build: float
    single: float
    batched: float
    pure: bool


@dataclass(frozen=True)
class Used:
    modules: dict[str, str]
    """The file of each module that the decoder brought in."""
    import_path: list[str]
    read: set[Path]
    """The files that Python code opened without having written them. What compiled code opens is not seen."""


class Trial:
    def __init__(self, note: Note) -> None:
        self._note = note
        self._before = set(sys.modules)
        self._opened: dict[bool, set[Path]] = {False: set(), True: set()}
        sys.addaudithook(self._observe)

    def _observe(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._opened[bool(arguments[2] & os.O_CREAT)].add(Path(os.fsdecode(arguments[0])).absolute())

    def run(
        self, recipe: Recipe, set_name: str, experiment: Experiment, shots: Bits, timing: Timing | None, gpu: bool
    ) -> tuple[Speed, Bits]:
        """Its speed, and a fresh build's answers to as many of the shots as it can decode in a moment."""
        started = time.perf_counter()
        decoder = self._build(recipe, set_name, experiment)
        build = time.perf_counter() - started
        with blaming(recipe.name, f"on throw-away shots of {set_name}"):
            decoder.decode(shots[:1])
            batched, single = _time(decoder, decoder.batched, shots, None), _time(decoder, decoder.single, shots, 1)
            shots = shots[: max(_LEAST_SAMPLE, int(_SAMPLE_S / max(batched, single)))]

            def fresh() -> Decoder:
                return decoder if decoder.pure else assemble(recipe, experiment)

            answers, other = fresh().decode(shots), fresh()
            if decoder.pure and not np.array_equal(other.decode(shots[::-1])[::-1], answers):
                raise HarnessError("it is declared pure, but its answers change with the order of the shots.")
            if decoder.pure and not np.array_equal(other.decode(shots & decoder.relevant), answers):
                raise HarnessError("its answers depend on detectors that it does not declare relevant.")
            if not decoder.pure and not np.array_equal(fresh().decode(shots), answers):
                raise HarnessError(
                    "built twice, it gives different answers to the same shots, so no audit could replay it. "
                    "Seed it, and keep its state in the object."
                )
            apart = float((other.decode(shots, other.single, 1) != answers).any(axis=1).mean())
            if apart > (0 if decoder.pure else _MOST_APART if decoder.single is not decoder.batched else 1):
                raise HarnessError(
                    f"{'it is declared pure, but ' * decoder.pure}{decoder.single.name} on single shots and "
                    f"{decoder.batched.name} on a batch disagree on {apart:.1%} of them."
                )
            if timing:
                _require_timeable(decoder, apart, timing, gpu)
        return Speed(build, single, batched, decoder.pure), answers

    def answers(self, recipe: Recipe, set_name: str, experiment: Experiment, shots: Bits) -> Bits:
        decoder = self._build(recipe, set_name, experiment)
        with blaming(recipe.name, f"on throw-away shots of {set_name}"):
            return decoder.decode(shots)

    def seconds(self, recipe: Recipe, set_name: str, experiment: Experiment, groups: list[Bits]) -> list[float]:
        """Rough batched seconds a shot, on each group of shots."""
        decoder = self._build(recipe, set_name, experiment)
        with blaming(recipe.name, f"on calibration shots of {set_name}"):
            return [
                _time(decoder, decoder.batched, shots, None, 10 * _ENOUGH_S) if len(shots) else 0.0 for shots in groups
            ]

    def _build(self, recipe: Recipe, set_name: str, experiment: Experiment) -> Decoder:
        self._note(f'decoder "{recipe.name}" was being tried on {set_name}')
        with blaming(recipe.name, f"being built for {set_name}"):
            return assemble(recipe, experiment)

    def used(self) -> Used:
        new = {name: module for name, module in sys.modules.copy().items() if name not in self._before}
        files = {
            name: file for name, module in new.items() if (file := getattr(module, "__dict__", {}).get("__file__"))
        }
        return Used(files, sys.path, {path for path in self._opened[False] - self._opened[True] if path.is_file()})


def _time(decoder: Decoder, method: Method, shots: Bits, batch: int | None, enough: float = _ENOUGH_S) -> float:
    """Seconds a shot in the method itself, over ever more shots."""
    inside = 0.0

    def timed(rows: Bits) -> object:
        nonlocal inside
        started = time.perf_counter()
        returned = method.call(rows)
        inside += time.perf_counter() - started
        return returned

    count = 1
    while True:
        for _ in range(2):  # the first call of a size may compile for it
            inside = 1e-9
            decoder.decode(shots[:count], dataclasses.replace(method, call=timed), batch)
            if inside <= enough:
                break
        if inside > enough or count >= len(shots):
            return inside / min(count, len(shots))
        count *= 4


def _require_timeable(decoder: Decoder, apart: float, timing: Timing, gpu: bool) -> None:
    """Find out before the freeze what would cost it every timing window."""
    if getattr(decoder.native, "through_files", False):
        raise HarnessError(
            "it decodes only through files, so its time would not be that of decoding. "
            "Leave it out of timing: in a plan, set timed = false on it."
        )
    if "single" in timing.modes and apart > timing.max_mismatch:
        raise HarnessError(
            f"{apart:.2%} of its answers to single shots differ from those in a batch, so its windows would be "
            'rejected. Raise timing.max_mismatch, or leave out the mode "single".'
        )
    if gpu and "device" in timing.modes and not all(hasattr(decoder.native, hook) for hook in ("upload", "run")):
        raise HarnessError('the mode "device" needs the methods upload and run.')
