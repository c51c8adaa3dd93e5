"""One of the harness's decoders as a `sinter.Decoder`. sinter asks only for the methods, not for a base class."""

from dataclasses import dataclass

import stim
from pydantic import JsonValue

from harness.codes import experiment
from harness.decoders.calling import Decoder
from harness.decoders.composition import assemble
from harness.decoders.interface import Bits, Recipe
from harness.decoders.presets import problem_with
from harness.errors import HarnessError


@dataclass(frozen=True)
class _Compiled:
    decoder: Decoder

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: Bits) -> Bits:
        """The last byte of a row, which marks giving up, is also sinter's way to discard a shot."""
        return self.decoder.decode(bit_packed_detection_event_data)


@dataclass(frozen=True)
class SinterDecoder:
    recipe: Recipe

    def compile_decoder_for_dem(self, *, dem: stim.DetectorErrorModel) -> _Compiled:
        return _Compiled(assemble(self.recipe, experiment.parse(str(dem), "dem", "sinter's error model")))


def as_sinter(use: str, **options: JsonValue) -> SinterDecoder:
    """A preset or `module:attribute`, for `sinter.collect(custom_decoders=...)`."""
    if problem := problem_with(use, options):
        raise HarnessError(problem)
    return SinterDecoder(Recipe(use, use, options))
