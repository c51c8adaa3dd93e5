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
    file: str | None = None
    """The option that names a file of the study, which is frozen with it."""
    suffix: str | None = None
    """Of that file."""
    gpu: bool = False

    def needs(self, options: dict[str, Any]) -> list[str]:
        """Its libraries, with those that these options bring in."""
        options = self.options | options
        extra = ENGINES.get(options.get("engine", ""), ())
        on_card = {"onnxruntime": "onnxruntime-gpu"} if options.get("device") == "cuda" else {}
        return [on_card.get(library, library) for library in (*self.libraries, *extra)]


ENGINES = {
    "eager": (),
    "compiled": (),
    "onnxruntime": ("onnx", "onnxscript", "onnxruntime"),
    "tensorrt": ("onnx", "onnxscript", "tensorrt"),
}
"""The engines of the preset "network", each with its libraries."""


def _matching(correlated: bool) -> Preset:
    options = {"correlated": correlated, "drop_hyperedges": False}
    return Preset("harness.decoders.matching:Matching", options, ("pymatching",))


def _relay(sector: bool) -> Preset:
    legs = {"alpha": 1.0, "gamma0": 0.15, "pre_iter": 80, "num_sets": 300, "set_max_iter": 60, "stop_nconv": 5}
    strengths = {"gamma_low": -0.22628432386414646, "gamma_high": 0.6216020925981884, "seed": 0}
    return Preset("harness.decoders.relay:Relay", {"sector": sector, **legs, **strengths}, ("relay-bp",))


def _bp_osd(sector: bool) -> Preset:
    bp = {"bp_method": "minimum_sum", "ms_scaling_factor": 1.0, "max_iter": 80}
    return Preset(
        "harness.decoders.bp_osd:BpOsd", {"sector": sector, **bp, "osd_method": "osd_cs", "osd_order": 60}, ("ldpc",)
    )


def _cudaq(sector: bool, **own: object) -> Preset:
    options = {"sector": sector, "bp_method": "minimum_sum", "ms_scaling_factor": 1.0, **own, "bp_batch_size": 1}
    return Preset("harness.decoders.cudaq:CudaqBpOsd", options, ("cudaq-qec",), gpu=True)


MATCHERS = ("pymatching", "pymatching-correlated")

PRESETS = {
    "pymatching": _matching(correlated=False),
    "pymatching-correlated": _matching(correlated=True),
    "pymatching-gap": Preset("harness.decoders.gap:GapMatching", {"drop_hyperedges": False}, ("pymatching",)),
    "relay-bp": _relay(sector=False),
    "relay-bp-sector": _relay(sector=True),
    "bp-osd": _bp_osd(sector=True),
    "bp-osd-full": _bp_osd(sector=False),
    "cudaq-bp-osd": _cudaq(True, max_iter=80, osd_order=60, osd_init_method="final_llr"),
    "cudaq-bp-osd-surface": _cudaq(False, max_iter=10, osd_order=10, osd_init_method="min_llr"),
    "predecoder": Preset(
        "harness.decoders.predecoder:Predecoder",
        {"onnx": "", "correlated": False, "device": "cpu"},
        ("onnxruntime", "pymatching"),
        file="onnx",
        suffix=".onnx",
    ),
    "network": Preset(
        "harness.decoders.networks.decoder:NetworkDecoder",
        {"weights": "", "engine": "eager", "device": "cpu", "precision": "fp32"},
        ("safetensors", "torch"),
        file="weights",
        suffix=".safetensors",
    ),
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
        if type(value) is not type(defaults[key]) and (type(value), type(defaults[key])) != (int, float):
            return f"option {key} must be a {type(defaults[key]).__name__}, not {value!r}."
    if (engine := options.get("engine", "eager")) not in ENGINES:
        return f'there is no engine "{engine}". {suggest(engine, ENGINES)}'
    return None
