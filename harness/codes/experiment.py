"""A user's circuit or error model, checked and made ready for samplers and decoders."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import stim

from harness import files
from harness.codes.faults import Faults
from harness.errors import HarnessError

Kind = Literal["circuit", "dem"]

MAX_DETECTORS = 1_000_000
MAX_OBSERVABLES = 10_000
MAX_QUBITS = 1_000_000
MAX_TARGETS = 100_000_000


@dataclass(frozen=True)
class View:
    """What one decoder is built from, where that is not what the shots are drawn from."""

    circuit: str | None
    model: str


@dataclass(frozen=True, eq=False)
class Experiment:
    """Circuits and models travel as text, because Stim's own pickles round probabilities."""

    circuit: str | None
    model: str
    """The error model that decoders are built from."""
    faults: Faults
    exact: bool
    """Whether `faults` is the circuit's distribution, and not only an approximation of it."""
    views: Mapping[str, View] = field(default_factory=dict)
    """By decoder."""
    postselected: tuple[int, ...] = ()
    """A shot in which any of these detectors fires is discarded."""

    @property
    def detectors(self) -> int:
        return self.faults.detectors

    @property
    def observables(self) -> int:
        return self.faults.observables


def kind_of(path: Path) -> Kind:
    kinds: dict[str, Kind] = {".stim": "circuit", ".dem": "dem"}
    if path.suffix.lower() not in kinds:
        raise HarnessError(f"{path}: name a Stim circuit (.stim) or a detector error model (.dem).")
    return kinds[path.suffix.lower()]


def load(path: Path, kind: Kind | None = None, *, gauge: bool = False, decompose: bool | None = None) -> Experiment:
    """Read a file. Without a `kind`, its name must tell."""
    kind = kind or kind_of(path)
    return parse(files.read_text(path), kind, str(path), gauge=gauge, decompose=decompose)


def parse(text: str, kind: Kind, name: str, *, gauge: bool = False, decompose: bool | None = None) -> Experiment:
    """`name` stands for the text in messages. `gauge` admits detectors that are random alone.

    By default a circuit's model is decomposed where that is needed and possible.
    """
    if "\0" in text:
        raise HarnessError(f"{name}: this is not UTF-8 text. Save it as UTF-8.")
    try:
        source = stim.Circuit(text) if kind == "circuit" else stim.DetectorErrorModel(text)
    except (ValueError, IndexError) as error:
        what = "Stim circuit" if kind == "circuit" else "detector error model"
        raise HarnessError(f"{name}: this is not a valid {what}. {_reason(error)}") from error
    _check_size(source, name)
    if isinstance(source, stim.DetectorErrorModel):
        if decompose:
            raise HarnessError(f"{name}: only a circuit can be decomposed. Leave out decompose, or give the circuit.")
        faults = Faults.of(source)
        return Experiment(None, text if decompose is None else faults.to_text(), faults, exact=True)
    try:
        return _analyse(text, source, gauge, decompose)
    except (ValueError, IndexError) as error:
        advice = ""
        if "non-deterministic detectors" in str(error):
            advice = " If they are gauge detectors, set allow_gauge_detectors = true on the set in a plan."
        raise HarnessError(f"{name}: Stim cannot derive its error model. {_reason(error)}{advice}") from error


def _reason(error: Exception) -> str:
    return str(error).strip().splitlines()[0][:300]


def _analyse(text: str, circuit: stim.Circuit, gauge: bool, split: bool | None) -> Experiment:
    def derive(decompose: bool, approximate: bool) -> stim.DetectorErrorModel:
        return circuit.detector_error_model(
            decompose_errors=decompose, approximate_disjoint_errors=approximate, allow_gauge_detectors=gauge
        )

    try:
        model, exact = derive(decompose=False, approximate=False), True
    except ValueError:
        model, exact = derive(decompose=False, approximate=True), False
    faults = Faults.of(model)
    # Stim splits even a two-detector fault where it can, which misleads matching on a graphlike model.
    if split or (split is None and not faults.graphlike):
        try:
            model = derive(decompose=True, approximate=True)
        except ValueError as error:
            if split or "decompose" not in str(error):
                raise
    return Experiment(text, str(model), faults, exact)


def _check_size(source: stim.Circuit | stim.DetectorErrorModel, name: str) -> None:
    sizes = [
        ("targets with its loops unrolled", _unrolled_targets(source), MAX_TARGETS),
        ("detectors", source.num_detectors, MAX_DETECTORS),
        ("observables", source.num_observables, MAX_OBSERVABLES),
        ("qubits", getattr(source, "num_qubits", 0), MAX_QUBITS),
    ]
    for what, size, limit in sizes:
        if size > limit:
            raise HarnessError(f"{name}: it has {size:,} {what}, and the limit is {limit:,}.")
    if not source.num_observables:
        raise HarnessError(
            f"{name}: it has no observables, so no decoder could ever fail. "
            "Add OBSERVABLE_INCLUDE to a circuit, or L0 to an error model."
        )
    if not source.num_detectors:
        raise HarnessError(
            f"{name}: it has no detectors, so there is nothing to decode. "
            "Add DETECTOR to a circuit, or D0 to an error model."
        )


def _unrolled_targets(source: stim.Circuit | stim.DetectorErrorModel) -> int:
    repeats, total = [1], 0
    for words in map(str.split, str(source).splitlines()):
        if words[-1:] == ["{"]:
            repeats.append(repeats[-1] * int(words[-2]))
        elif words == ["}"]:
            repeats.pop()
        else:
            total += repeats[-1] * max(1, len(words) - 1)
    return total
