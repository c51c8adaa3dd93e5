"""CUDA-Q QEC's BP-OSD, on an NVIDIA card."""

import cudaq_qec
import numpy as np
import stim
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from harness.codes import gf2
from harness.decoders.interface import Bits
from harness.decoders.matrices import MatrixDecoder, Solver
from harness.errors import HarnessError, suggest

_BP_METHODS = {"product_sum": 0, "minimum_sum": 1}
_OSD_STARTS = ("final_llr", "min_llr")
_COMBINATION_SWEEP = 3
_CLIP = 200.0
"""Repeatable answers need the messages clipped. This is far above any prior's log-likelihood ratio."""


class CudaqBpOsd(MatrixDecoder):
    def __init__(
        self,
        model: stim.DetectorErrorModel,
        *,
        sector: bool,
        bp_method: str,
        ms_scaling_factor: float,
        max_iter: int,
        osd_order: int,
        osd_init_method: str,
        bp_batch_size: int,
    ) -> None:
        for name, value, valid in (
            ("bp_method", bp_method, _BP_METHODS),
            ("osd_init_method", osd_init_method, _OSD_STARTS),
        ):
            if value not in valid:
                raise HarnessError(f'{name} cannot be "{value}". {suggest(value, valid)}')
        if osd_order < 0 or min(max_iter, bp_batch_size) < 1:
            raise HarnessError("it needs osd_order of at least 0, and max_iter and bp_batch_size of at least 1.")

        def solver(checks: csr_matrix, priors: NDArray[np.float64]) -> Solver:
            dependent = len(gf2.Span(gf2.vector(row.indices.tolist()) for row in checks).relations)
            self._decoder = cudaq_qec.get_decoder(
                "nv-qldpc-decoder",
                checks.toarray(order="C"),
                error_rate_vec=priors,
                bp_method=_BP_METHODS[bp_method],
                scale_factor=float(ms_scaling_factor),
                max_iterations=max_iter,
                use_sparsity=True,
                use_osd=True,
                osd_method=_COMBINATION_SWEEP,
                osd_order=min(osd_order, checks.shape[1] - checks.shape[0] + dependent),
                osd_init_method=osd_init_method,
                bp_batch_size=bp_batch_size,
                osd_batch_size=1,
                repeatable=True,
                clip_value=_CLIP,
            )
            self.decode_batch = self._batch
            return lambda syndrome: _hard(self._decoder.decode(syndrome.astype(np.float64)).result)

        super().__init__(model, sector, solver)

    def _batch(self, detectors: Bits) -> Bits:
        corrections = _hard(self._decoder.decode_batch(self.syndromes(detectors).astype(np.float64)).result)
        return np.array([self.flips(correction) for correction in corrections])


def _hard(probabilities: object) -> Bits:
    return (np.asarray(probabilities) > 0.5).astype(np.uint8)
