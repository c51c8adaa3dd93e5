"""The circuits that the benchmarks share."""

import stim


def memory(distance: int, p: float, family: str = "surface_code:rotated_memory_x") -> stim.Circuit:
    """A memory of `distance` rounds with all four noise arguments at `p`."""
    return stim.Circuit.generated(
        family,
        distance=distance,
        rounds=distance,
        after_clifford_depolarization=p,
        before_round_data_depolarization=p,
        before_measure_flip_probability=p,
        after_reset_flip_probability=p,
    )
