"""`train`: weights for one of the networks."""

import shlex
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import stim

from harness import __version__, files
from harness.codes import experiment
from harness.decoders.networks.card import Architecture, Card, Head, Kind, Stage, structure
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.registration import settings
from harness.shots.stream import MAX_SHOTS
from harness.timing import host
from harness.training.recipe import Recipe

_SIZES: dict[Kind, dict[str, int]] = {"codecoder": {}, "cascade": {"blocks": 3}, "mlp": {"width": 256}}


def train(
    file: Path | str,
    out: Path | str,
    *,
    shots: int | None = None,
    minutes: float | None = None,
    network: Kind | None = None,
    width: int | None = None,
    blocks: int | None = None,
    head: Head | None = None,
    line_loss: bool | None = None,
    batch: int | None = None,
    rate: float | None = None,
    warmup: int | None = None,
    ramp_from: float | None = None,
    ramp_share: float | None = None,
    precision: Literal["bf16", "fp32"] | None = None,
    seed: int | None = None,
    grow_from: Path | str | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    compile: bool = False,
    progress: Progress = SILENT,
) -> Card:
    """Train on fresh shots until `shots` or `minutes` are spent. The same call resumes an interrupted run."""
    given = {name: value for name, value in locals().items() if value is not None and name not in ("file", "progress")}
    file, out = Path(file), Path(out)
    if not (find_spec("torch") and find_spec("safetensors")):
        raise HarnessError('Training needs the extra "torch". In a clone: pip install ".[torch]"')
    if shots is None and minutes is None:
        raise HarnessError("Give a budget: --shots, --minutes or both.")
    if out.suffix != ".safetensors":
        raise HarnessError(f"{out}: end the name in .safetensors.")
    if out.exists():
        raise HarnessError(f"{out} exists, and is not overwritten. Name a new file.")
    loaded = experiment.load(file)
    if ramp_from not in (None, 1) and not loaded.exact:
        raise HarnessError(f"--ramp-from scales the error model, which only approximates {file}. Leave it out.")

    import torch

    from harness.decoders.networks import decoder, models, weights
    from harness.training import growth, loop

    earlier, start = weights.read(Path(grow_from)) if grow_from else (None, {})
    base = earlier.architecture.model_dump() if earlier else _SIZES.get(network or "codecoder", {})
    architecture = settings.validate(Architecture, base | _among(given, Architecture), "train")
    _refuse_idle_options(architecture, given, earlier)
    torus = architecture.network == "codecoder" and loaded.observables > 1
    defaults = {"shots": MAX_SHOTS, "line_loss": torus, "warmup": 500 if torus else 1000}
    recipe = settings.validate(Recipe, defaults | _among(given, Recipe), "train")
    where = decoder.device_named(device or ("cuda" if torch.cuda.is_available() else "cpu"))

    model, circuit = stim.DetectorErrorModel(loaded.model), stim.Circuit(loaded.circuit) if loaded.circuit else None
    torch.manual_seed(recipe.seed)
    try:
        fresh = models.build(architecture, model, circuit)
    except HarnessError as error:
        raise HarnessError(f"{file}: {error}") from None
    growth.grow(fresh, start)
    # A later stage must not meet the shots of an earlier one again.
    stage_seed = (recipe.seed + 2**32 * len(earlier.stages if earlier else ())) % 2**63
    trainer = loop.Trainer(fresh, loaded, recipe.model_copy(update={"seed": stage_seed}), where)
    if compile:
        trainer.compile()
    source = files.sha256((loaded.circuit or loaded.model).encode())
    checkpoint = out.with_name(out.name + ".partial")
    trainer.run(checkpoint, files.sha256(repr((source, architecture, recipe, earlier)).encode()), progress)
    try:
        score = trainer.require_trained()
    except HarnessError:
        checkpoint.unlink(missing_ok=True)
        raise

    stage = Stage(
        command=_command(file, given),
        circuit=file.name,
        circuit_sha256=source,
        shots=trainer.shots,
        seconds=round(trainer.seconds, 1),
        hardware=torch.cuda.get_device_name()
        if where.type == "cuda"
        else f"{host.machine().cpu}, threads: {torch.get_num_threads()}",
        versions={"qec-harness": __version__, "torch": metadata.version("torch")},
        held_out_shots=score.shots,
        held_out_failures=score.failures,
        constant_guess_failures=score.constant_failures,
    )
    card = Card(
        architecture=architecture,
        parameters=sum(weight.numel() for weight in fresh.parameters()),
        fits=structure(model, circuit),
        stages=[*(earlier.stages if earlier else ()), stage],
    )
    weights.write(out, card, trainer.average.state_dict())
    files.write(out.with_name(out.stem + ".card.json"), card.model_dump_json(indent=1) + "\n")
    checkpoint.unlink(missing_ok=True)
    return card


def _among(given: dict[str, object], kind: type[Architecture | Recipe]) -> dict[str, object]:
    return {name: value for name, value in given.items() if name in kind.model_fields}


def _refuse_idle_options(architecture: Architecture, given: dict[str, object], earlier: Card | None) -> None:
    idle = {"cascade": ["head", "line_loss"], "mlp": ["head", "line_loss", "blocks"]}.get(architecture.network, [])
    for name in (name for name in idle if name in given):
        raise HarnessError(f"{architecture.network} has no use for --{name.replace('_', '-')}.")
    if earlier and earlier.architecture.model_copy(update={"blocks": architecture.blocks}) != architecture:
        raise HarnessError(
            "--grow-from keeps the network, its width and its head. Only blocks and the circuit may change."
        )


def _command(file: Path, given: dict[str, object]) -> str:
    """With bare file names, since the card is published with the weights."""
    words = ["qec-harness", "train", file.name]
    for name, value in given.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{option}"] if value else ["--no-line-loss"] * (name == "line_loss")
        else:
            words += [f"--{option}", Path(str(value)).name if name in ("out", "grow_from") else str(value)]
    return shlex.join(words)
