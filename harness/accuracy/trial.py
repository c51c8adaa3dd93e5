"""Trying a decoder on a few throw-away shots: does it work, how fast is it, and what does it import?"""

import dataclasses
import sys
import time
from dataclasses import dataclass

import numpy as np

from harness.codes.experiment import Experiment
from harness.decoders.build import blaming
from harness.decoders.calling import Decoder, Method
from harness.decoders.interface import Bits, Recipe
from harness.errors import HarnessError
from harness.workers.process import Note

_ENOUGH_S = 0.02


@dataclass(frozen=True)
class Speed:
    """Rough seconds, for planning only."""

    build: float
    single: float
    batched: float
    pure: bool


class Trial:
    def __init__(self, note: Note) -> None:
        self._note = note
        self._before = set(sys.modules)

    def run(self, recipe: Recipe, set_name: str, experiment: Experiment, shots: Bits) -> Speed:
        self._note(f'decoder "{recipe.name}" was being tried on {set_name}')
        with blaming(recipe.name, f"being built for {set_name}"):
            started = time.perf_counter()
            decoder = Decoder(recipe, experiment)
            build = time.perf_counter() - started
        with blaming(recipe.name, f"on throw-away shots of {set_name}"):
            decoder.decode(shots[:1])
            batched, answers = _time(decoder, decoder.batched, shots, None)
            single, singly = _time(decoder, decoder.single, shots, 1)
            if decoder.pure:
                common = min(len(answers), len(singly))
                if not np.array_equal(decoder.decode(shots[: len(answers)][::-1])[::-1], answers):
                    raise HarnessError("it is declared pure, but its answers change with the order of the shots.")
                if not np.array_equal(decoder.decode(shots[: len(answers)] & decoder.relevant), answers):
                    raise HarnessError("its answers depend on detectors that it does not declare relevant.")
                if not np.array_equal(answers[:common], singly[:common]):
                    raise HarnessError(
                        f"it is declared pure, but {decoder.single.name} on single shots and "
                        f"{decoder.batched.name} on a batch give different answers."
                    )
            else:
                first, second = (Decoder(recipe, experiment).decode(shots[: len(answers)]) for _ in range(2))
                if not np.array_equal(first, second):
                    raise HarnessError(
                        "built twice, it gives different answers to the same shots, so no audit could replay it. "
                        "Seed it, and keep its state in the object."
                    )
        return Speed(build, single, batched, decoder.pure)

    def imported(self) -> tuple[dict[str, str], list[str]]:
        """The file of each module that the decoder brought in, and the import path."""
        modules = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()}
        return {name: file for name, file in modules.items() if file and name not in self._before}, sys.path


def _time(decoder: Decoder, method: Method, shots: Bits, batch: int | None) -> tuple[float, Bits]:
    """Seconds a shot in the method itself, over ever more shots, and the answers to those."""
    count = 1
    while True:
        inside = 0.0

        def timed(rows: Bits) -> object:
            nonlocal inside
            started = time.perf_counter()
            returned = method.call(rows)
            inside += time.perf_counter() - started
            return returned

        answers = decoder.decode(shots[:count], dataclasses.replace(method, call=timed), batch)
        if inside > _ENOUGH_S or count >= len(shots):
            return inside / len(answers), answers
        count *= 4
