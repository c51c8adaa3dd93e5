"""A `sinter.Decoder` in the harness's interface."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import stim

from harness.decoders.interface import Answers, Bits


class FromSinter:
    def __init__(self, decoder: Any, model: stim.DetectorErrorModel) -> None:
        self.pure = getattr(decoder, "pure", False)
        self._decoder, self._model, self._width = decoder, model, (model.num_observables + 7) // 8
        try:
            self._compiled = decoder.compile_decoder_for_dem(dem=model)
        except NotImplementedError:
            self._compiled = None
        self.through_files = self._compiled is None

    def decode_packed(self, detectors: Bits) -> Any:
        if self._compiled is None:
            return self._via_files(detectors)
        rows = self._compiled.decode_shots_bit_packed(bit_packed_detection_event_data=detectors)
        if rows.shape[-1] == self._width + 1:  # sinter's extra byte asks to discard the shot
            return Answers(rows[:, :-1], gave_up=rows[:, -1] != 0)
        return rows

    def _via_files(self, detectors: Bits) -> Bits:
        with tempfile.TemporaryDirectory(prefix="qec-harness-") as name:
            folder = Path(name)
            self._model.to_file(folder / "model.dem")
            detectors.tofile(folder / "detectors.b8")
            self._decoder.decode_via_files(
                num_shots=len(detectors),
                num_dets=self._model.num_detectors,
                num_obs=self._model.num_observables,
                dem_path=folder / "model.dem",
                dets_b8_in_path=folder / "detectors.b8",
                obs_predictions_b8_out_path=folder / "predictions.b8",
                tmp_dir=folder,
            )
            return np.fromfile(folder / "predictions.b8", np.uint8).reshape(-1, self._width)
