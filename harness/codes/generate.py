"""The circuits that the harness makes itself, by name."""

from collections.abc import Sequence

import stim

from harness.codes import bicycle, surface
from harness.errors import HarnessError, suggest

_STIM_FAMILIES = (
    "color_code:memory_xyz",
    "repetition_code:memory",
    "surface_code:rotated_memory_x",
    "surface_code:rotated_memory_z",
    "surface_code:unrotated_memory_x",
    "surface_code:unrotated_memory_z",
)
_STIM_NOISE = {
    "uniform": [
        "after_clifford_depolarization",
        "before_round_data_depolarization",
        "before_measure_flip_probability",
        "after_reset_flip_probability",
    ],
    "gates": ["after_clifford_depolarization"],
}
BICYCLES = {"bb72": (bicycle.Code((6, 6)), 6), "gross": (bicycle.Code((12, 6)), 12)}
"""Each with its distance."""
NOISES = (
    {family: list(_STIM_NOISE) for family in _STIM_FAMILIES}
    | {"nvidia-surface": ["uniform"]}
    | {name: ["uniform", "fitted"] for name in [*BICYCLES, "bb"]}
)
_MOST_VOLUME = 1_000_000
"""Checks times rounds, as the limit on detectors."""


def distance_of(code: str, distance: int | None) -> int | None:
    return BICYCLES[code][1] if code in BICYCLES else distance


def circuit(
    code: str,
    p: float,
    distance: int | None = None,
    rounds: int | None = None,
    noise: str = "uniform",
    torus: Sequence[int] | None = None,
    a: str | None = None,
    b: str | None = None,
) -> str:
    """As Stim's text. There are as many rounds as the distance, by default."""
    if code not in NOISES:
        raise HarnessError(f'There is no code "{code}". {suggest(code, NOISES)}')
    if noise not in NOISES[code]:
        raise HarnessError(f'{code} has no noise "{noise}". {suggest(noise, NOISES[code])}')
    if [part is not None for part in (torus, a, b)] != [code == "bb"] * 3:
        raise HarnessError('The code "bb", and no other, needs torus, a and b.')
    if distance not in (None, known := distance_of(code, distance)):
        raise HarnessError(f"{code} has the distance {known}. Leave distance out.")
    distance = known
    rounds = distance if rounds is None else rounds
    if rounds is None or (distance is None and code != "bb"):
        raise HarnessError(f"{code} needs {'rounds' if code == 'bb' else 'a distance'}.")
    if not 0 <= p <= 0.5:
        raise HarnessError(f"p must be from 0 to 0.5, not {p}.")
    if min(rounds, *(torus or [distance or 0])) < 1 or len(torus or (1, 1)) != 2:
        raise HarnessError("The distance and the rounds must be at least 1, as must each of two sides of a torus.")
    checks = 2 * torus[0] * torus[1] if torus else (distance or 0) ** (1 if code.startswith("repetition") else 2)
    if checks * rounds > _MOST_VOLUME:
        raise HarnessError(f"It would have about {checks * rounds:,} detectors, and the limit is {_MOST_VOLUME:,}.")
    try:
        if code in _STIM_FAMILIES:
            made = stim.Circuit.generated(
                code, distance=distance, rounds=rounds, **dict.fromkeys(_STIM_NOISE[noise], p)
            )
        elif code == "nvidia-surface":
            made = surface.nvidia_memory(distance or 0, p, rounds)
        else:
            chosen = bicycle.Code((torus[0], torus[1]), a or "", b or "") if torus else BICYCLES[code][0]
            made = bicycle.memory(chosen, p, rounds, fitted=noise == "fitted")
    except ValueError as error:
        raise HarnessError(f"Cannot make {code}: {str(error).rstrip('.')}.") from None
    return f"{made}\n"
