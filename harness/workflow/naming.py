"""Decoders as the command line names them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.decoders.presets import PRESETS, problem_with
from harness.errors import HarnessError
from harness.registration import settings
from harness.registration.plan_decoders import DecoderSpec
from harness.registration.study import Study
from harness.shots import recorded

_PRESET_OF_FILE = {preset.suffix: name for name, preset in PRESETS.items() if preset.suffix}


def specs_of(study: Study, decoders: Sequence[str]) -> tuple[list[str], dict[str, DecoderSpec]]:
    """Their names, and their tables with those of their parts. One that is given twice gets a number."""
    if isinstance(decoders, str) or not decoders:
        raise HarnessError("Give a list of decoders, the candidate first: --decoder A --decoder B.")
    specs, stems = dict[str, DecoderSpec](), list[str]()
    for use in map(str, decoders):
        stems.append(re.sub(r"[@/]", "_", Path(use).stem) if _from_file(use) else use)
        specs[stems[-1] + (f"#{count}" if (count := stems.count(stems[-1])) > 1 else "")] = _spec(study, use)
    named, names = list(specs), dict(reversed(list(zip(map(str, decoders), specs, strict=True))))
    for name in (waiting := list(specs)):
        parts = {role: use for role in ("frontend", "fallback") if (use := getattr(specs[name], role))}
        for use in (use for use in parts.values() if use not in names):
            names[use] = re.sub(r"[@/]", "_", use)
            specs[names[use]] = _spec(study, use)
            waiting.append(names[use])
        specs[name] = specs[name].model_copy(update={role: names[use] for role, use in parts.items()})
    return named, specs


def _from_file(use: str) -> dict[str, Any] | None:
    if ":" in use and not Path(use).is_file():
        return None
    if preset := _PRESET_OF_FILE.get(Path(use).suffix.lower()):
        return {"use": preset, "options": {PRESETS[preset].file: str(Path(use).absolute())}}
    return {"predictions": use} if recorded.format_of(use) else None


def _spec(study: Study, use: str) -> DecoderSpec:
    spec = settings.validate(DecoderSpec, _from_file(use) or study.with_baseline({"use": use}), use)
    if spec.use and (problem := problem_with(spec.use, spec.options)):
        if Path(use).is_file():
            problem = (
                f"{use} is a file, but not .safetensors, .onnx or one of Stim's formats. Name baselines/X.toml as X."
            )
        raise HarnessError(f"--decoder: {problem}")
    if "" in spec.files([""]):
        raise HarnessError(
            f"--decoder: {spec.use} needs a file. Name that as the decoder: --decoder FILE{PRESETS[spec.use].suffix}"
        )
    return spec.model_copy(update={"hosts": None, "sets": {}, "gpu": spec.gpu or spec.needs_card([""])})
