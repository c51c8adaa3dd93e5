"""The decoders that ship with the harness. An audit runs these, and no others, without `--run-code`."""

from dataclasses import dataclass
from typing import Any

from harness.errors import suggest


@dataclass(frozen=True)
class Preset:
    target: str
    options: dict[str, Any]
    """Every option, with its default."""
    libraries: tuple[str, ...]
    """The distributions whose versions can change its answers."""


_MATCHING = "harness.decoders.matching:Matching"

PRESETS = {
    "pymatching": Preset(_MATCHING, {"correlated": False, "drop_hyperedges": False}, ("pymatching",)),
    "pymatching-correlated": Preset(_MATCHING, {"correlated": True, "drop_hyperedges": False}, ("pymatching",)),
}


def problem_with(use: str, options: dict[str, Any]) -> str | None:
    """What is wrong with a choice of decoder, as far as can be told without running anything."""
    if use not in PRESETS:
        module, colon, attribute = use.partition(":")
        if not colon:
            return f'there is no decoder "{use}". {suggest(use, PRESETS)} Name your own as module:attribute.'
        if not all(part.isidentifier() for part in [*module.split("."), *attribute.split(".")]):
            return f'"{use}" is not module:attribute. For Mine in baselines/mine.py, write "baselines.mine:Mine".'
        return None
    defaults = PRESETS[use].options
    for key, value in options.items():
        if key not in defaults:
            return f'{use} has no option "{key}". {suggest(key, defaults)}'
        if type(value) is not type(defaults[key]):
            return f"option {key} must be a {type(defaults[key]).__name__}, not {value!r}."
    return None
