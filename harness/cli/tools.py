"""The commands that need no study. Each imports what it needs when it runs, so that `--help` is quick."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from harness.cli.app import (
    TERMINAL,
    File,
    Json,
    Sampling,
    Timeout,
    Workers,
    app,
    finish,
    timing_status,
)


@app.command()
def compare(
    file: File,
    decoder: Annotated[
        list[str], Option(help="A preset, module:attribute or file. Repeat it; the first is the candidate.")
    ],
    shots: Annotated[
        int | None, Option(help="By default 100,000, or all that are recorded. With --sequential, the cap.")
    ] = None,
    seed: Annotated[int | None, Option(help="By default, a random one, which is shown.")] = None,
    workers: Workers = None,
    time: Annotated[bool, Option("--time", help="Also time the decoders.")] = False,
    sequential: Annotated[bool, Option("--sequential", help="Stop as soon as an anytime-valid test decides.")] = False,
    sampler: Sampling = None,
    detectors: Annotated[Path | None, Option(help="Recorded detection events, in place of sampled ones.")] = None,
    observables: Annotated[Path | None, Option(help="Their observables, unless they are in the same file.")] = None,
    format: Annotated[
        str | None, Option(help="Stim's name for the format of those whose names do not end in it.")
    ] = None,
    postselect: Annotated[list[int] | None, Option(metavar="DETECTOR", help="Discard shots in which it fires.")] = None,
    postselect_by_coordinate: Annotated[
        bool, Option("--postselect-by-coordinate", help="The same for detectors whose fourth coordinate is not 0.")
    ] = False,
    timeout: Timeout = None,
    csv: Annotated[Path | None, Option(help="Also add the counts to this file, for sinter plot.")] = None,
    as_json: Json = False,
) -> None:
    """Compare decoders on the same shots, with no plan."""
    from harness.workflow.compare import compare

    options: dict[str, Any] = {"time": time, "sequential": sequential, "sampler": sampler and sampler.value}
    options |= {"detectors": detectors, "observables": observables, "format": format, "timeout": timeout, "csv": csv}
    options |= {"postselect": postselect or (), "postselect_by_coordinate": postselect_by_coordinate}
    results = compare(file, decoder, shots=shots, seed=seed, workers=workers, progress=TERMINAL, **options)
    finish(results, "results", as_json, timing_status(results))


@app.command()
def sample(
    file: File,
    shots: Annotated[int, Option(help="How many shots.")],
    seed: Annotated[int, Option(help="compare reads the same shots for this seed.")],
    out: Annotated[Path, Option(help="Where the detection events go.")],
    obs_out: Annotated[Path | None, Option(help="Where the observables go.")] = None,
    sampler: Sampling = None,
) -> None:
    """Write shots, in b8 or the Stim format that a file's name ends in."""
    from harness.workflow.sample import sample

    name: Any = sampler and sampler.value
    used = sample(file, shots=shots, seed=seed, out=out, obs_out=obs_out, sampler=name, progress=TERMINAL)
    TERMINAL.say(f"Wrote {shots:,} shots from the {used} sampler.")


@app.command()
def conform(decoder: Annotated[str, Argument(help="A preset or module:attribute.")], as_json: Json = False) -> None:
    """Try a decoder on models that are easy to get wrong."""
    from harness.workflow.conform import conform

    checks = conform(decoder)
    finish(checks, "checks", as_json, checks.exit_status)


@app.command()
def doctor(as_json: Json = False) -> None:
    """Show what this host can control and observe."""
    from harness.workflow.doctor import doctor

    finish(doctor(), "findings", as_json)


@app.command()
def generate(
    code: Annotated[
        str, Argument(help="One of Stim's, such as surface_code:rotated_memory_x; or nvidia-surface, bb72, gross, bb.")
    ],
    p: Annotated[float, Option("--p", help="The noise strength.")],
    distance: Annotated[int | None, Option(help="The code distance.")] = None,
    rounds: Annotated[int | None, Option(help="By default, the distance.")] = None,
    noise: Annotated[str, Option(help="uniform; gates, for Stim's codes; fitted, for bicycle codes.")] = "uniform",
    torus: Annotated[tuple[int, int] | None, Option(help="For bb: the orders of x and y.")] = None,
    a: Annotated[str | None, Option("--a", help="For bb: a polynomial such as 'x^3 + y + y^2'.")] = None,
    b: Annotated[str | None, Option("--b", help="For bb: the other polynomial.")] = None,
    out: Annotated[Path | None, Option(help="By default, stdout.")] = None,
) -> None:
    """Write a circuit."""
    from harness.workflow.generate import generate

    text = generate(code, p=p, distance=distance, rounds=rounds, noise=noise, torus=torus, a=a, b=b, out=out)
    print("" if out else text, end="")


@app.command()
def train(
    file: File,
    out: Annotated[Path, Option(help="Where the weights go (.safetensors).")],
    shots: Annotated[int | None, Option(help="Stop after this many shots.")] = None,
    minutes: Annotated[float | None, Option(help="Stop after this long. The schedules fit themselves to it.")] = None,
    network: Annotated[str | None, Option(help="codecoder (the default), cascade or mlp.")] = None,
    width: Annotated[int | None, Option(help="Channels. By default 64, or 256 for mlp.")] = None,
    blocks: Annotated[int | None, Option(help="By default 1, or 3 for cascade.")] = None,
    head: Annotated[str | None, Option(help="For codecoder: lines (the default), centre or pooled.")] = None,
    line_loss: Annotated[bool | None, Option(help="Also supervise each line. By default, on a torus.")] = None,
    batch: Annotated[int | None, Option(help="Shots a step. By default 1024.")] = None,
    rate: Annotated[float | None, Option(help="The peak learning rate. By default 0.001.")] = None,
    warmup: Annotated[int | None, Option(help="Steps. By default 1000, or 500 on a torus.")] = None,
    ramp_from: Annotated[float | None, Option(help="Start at this share of the circuit's noise.")] = None,
    ramp_share: Annotated[
        float | None, Option(help="The share of the run that the ramp takes. By default 0.25.")
    ] = None,
    precision: Annotated[str | None, Option(help="bf16 (the default) or fp32.")] = None,
    seed: Annotated[int | None, Option(help="Of the initial weights and the shots. By default 0.")] = None,
    grow_from: Annotated[Path | None, Option(help="Weights with fewer blocks, or for a smaller distance.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. By default, a card if torch sees one.")] = None,
    compile: Annotated[bool, Option("--compile", help="Use torch.compile, which takes a minute to start.")] = False,
    as_json: Json = False,
) -> None:
    """Train a network on fresh shots."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "as_json"}
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads are 25 times slower on a shared machine
    from harness.workflow.train import train

    finish(train(**options, progress=TERMINAL), "trained", as_json)
