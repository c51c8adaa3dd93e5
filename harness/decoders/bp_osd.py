"""ldpc's BP-OSD."""

import ldpc
import ldpc.mod2
import numpy as np
import stim
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from harness.decoders.matrices import MatrixDecoder, Solver
from harness.errors import HarnessError, suggest

_BP_METHODS = ("minimum_sum", "product_sum")
_MOST_ORDERS = {"osd_cs": 10_000, "osd_e": 15}
"""The exhaustive search doubles with each order. ldpc's other methods are order 0, or crash."""


class BpOsd(MatrixDecoder):
    def __init__(
        self,
        model: stim.DetectorErrorModel,
        *,
        sector: bool,
        bp_method: str,
        ms_scaling_factor: float,
        max_iter: int,
        osd_method: str,
        osd_order: int,
    ) -> None:
        for name, value, valid in (("bp_method", bp_method, _BP_METHODS), ("osd_method", osd_method, _MOST_ORDERS)):
            if value not in valid:
                raise HarnessError(f'{name} cannot be "{value}". {suggest(value, valid)}')
        if not 0 <= osd_order <= _MOST_ORDERS[osd_method] or max_iter < 1:
            raise HarnessError(f"it needs osd_order from 0 to {_MOST_ORDERS[osd_method]}, and max_iter of at least 1.")

        def solver(checks: csr_matrix, priors: NDArray[np.float64]) -> Solver:
            # Past the columns that are free to search, a higher order adds nothing, and ldpc corrupts memory.
            order = min(osd_order, checks.shape[1] - ldpc.mod2.rank(checks))
            solve: Solver = ldpc.BpOsdDecoder(
                checks,
                error_channel=priors.tolist(),
                bp_method=bp_method,
                ms_scaling_factor=float(ms_scaling_factor),
                max_iter=max_iter,
                schedule="parallel",
                osd_method=osd_method if order else "osd_0",
                osd_order=order,
            ).decode
            return solve

        super().__init__(model, sector, solver)
