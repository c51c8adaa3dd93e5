"""Relay-BP, with answers that do not depend on the order of the shots."""

import numpy as np
import relay_bp
import stim
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from harness.decoders.matrices import MatrixDecoder, Solver
from harness.errors import HarnessError


class Relay(MatrixDecoder):
    """The library draws new memory strengths for each shot from one stream. Here all shots share one table."""

    def __init__(
        self,
        model: stim.DetectorErrorModel,
        *,
        sector: bool,
        alpha: float,
        gamma0: float,
        pre_iter: int,
        num_sets: int,
        set_max_iter: int,
        gamma_low: float,
        gamma_high: float,
        stop_nconv: int,
        seed: int,
    ) -> None:
        if min(pre_iter, num_sets, set_max_iter, stop_nconv) < 1 or seed < 0 or gamma_low > gamma_high:
            raise HarnessError("it needs counts of at least 1, a seed of at least 0, and gamma_low <= gamma_high.")

        def solver(checks: csr_matrix, priors: NDArray[np.float64]) -> Solver:
            # Only NumPy's raw bits are promised to stay the same between its releases.
            uniform = np.random.PCG64(seed).random_raw((num_sets, len(priors))) / 2.0**64
            solve: Solver = relay_bp.RelayDecoderF32(
                checks,
                error_priors=priors,
                alpha=alpha,
                gamma0=gamma0,
                pre_iter=pre_iter,
                num_sets=num_sets,
                set_max_iter=set_max_iter,
                explicit_gammas=gamma_low + (gamma_high - gamma_low) * uniform,
                stop_nconv=stop_nconv,
            ).decode
            return solve

        super().__init__(model, sector, solver)
