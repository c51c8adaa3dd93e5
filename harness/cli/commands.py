"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from harness import __version__, errors
from harness.cli.terminal import Terminal

if TYPE_CHECKING:
    from harness.records.base import Record
    from harness.verdicts.results import Results

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
TERMINAL = Terminal()


class Sampler(StrEnum):
    portable = "portable"
    stim = "stim"


File = Annotated[Path, Argument(help="A Stim circuit (.stim) or a detector error model (.dem).")]
Name = Annotated[str, Argument(help="A folder in registrations/.")]
AnyName = Annotated[str | None, Argument(help="A folder in registrations/. By default, all that are frozen.")]
Workers = Annotated[int | None, Option(help="Worker processes. By default, one for each core.")]
Host = Annotated[str | None, Option(help="Which of the plan's hosts this is.")]
Only = Annotated[list[str] | None, Option(metavar="DECODER", help="Just this decoder. May be repeated.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, to stdout.")]
Junit = Annotated[Path | None, Option(help="Also write JUnit XML to this file.")]
Sampling = Annotated[Sampler | None, Option(help="By default portable, wherever it is exact.")]


def _finish(record: "Record", view: str, as_json: bool, status: int = errors.HOLDS, **options: Any) -> NoReturn:
    if as_json:
        print(record.model_dump_json(indent=1))
    else:
        from harness.cli import show

        getattr(show, view)(record, **options)
    raise typer.Exit(status)


def _timing_status(results: "Results") -> int:
    lost = any(run.decides and run.missing for run in results.timing_runs)
    return errors.NOT_ESTABLISHED if lost else errors.HOLDS


def _version(wanted: bool) -> None:
    if wanted:
        print(f"qec-harness {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Checkable comparisons of quantum error correction decoders.

    Exit status: 0 holds; 1 a claim fails or the evidence does not match; 2 bad input or a failed run;
    3 not established, or not checkable here.
    """


@app.command()
def demo(
    directory: Annotated[Path | None, Argument(help="A new folder. By default, qec-demo.")] = None,
) -> None:
    """Run the whole flow offline, in a new folder."""
    from harness.cli import show
    from harness.workflow.demo import demo

    done = demo(directory, progress=TERMINAL)
    show.results(done.results)
    show.line()
    show.checks(done.audit)
    show.line(f"The report is in {done.root / 'reports' / done.results.name / 'report.md'}")
    raise typer.Exit(errors.worst([done.results.exit_status, done.audit.exit_status]))


@app.command()
def compare(
    file: File,
    decoder: Annotated[list[str], Option(help="A preset or module:attribute. Repeat it; the first is the candidate.")],
    shots: Annotated[int, Option(help="How many shots; with --sequential, the cap.")] = 100_000,
    seed: Annotated[int | None, Option(help="By default, a random one, which is shown.")] = None,
    workers: Workers = None,
    time: Annotated[bool, Option("--time", help="Also time the decoders.")] = False,
    sequential: Annotated[bool, Option("--sequential", help="Stop as soon as an anytime-valid test decides.")] = False,
    sampler: Sampling = None,
    as_json: Json = False,
) -> None:
    """Compare decoders on the same shots, with no plan."""
    from harness.workflow.compare import compare

    options: dict[str, Any] = {"time": time, "sequential": sequential, "sampler": sampler and sampler.value}
    results = compare(file, decoder, shots=shots, seed=seed, workers=workers, progress=TERMINAL, **options)
    _finish(results, "results", as_json, _timing_status(results))


@app.command()
def sample(
    file: File,
    shots: Annotated[int, Option(help="How many shots.")],
    seed: Annotated[int, Option(help="compare reads the same shots for this seed.")],
    out: Annotated[Path, Option(help="Where the detection events go.")],
    obs_out: Annotated[Path | None, Option(help="Where the observables go.")] = None,
    sampler: Sampling = None,
) -> None:
    """Write shots in Stim's b8 format."""
    from harness.workflow.sample import sample

    name: Any = sampler and sampler.value
    used = sample(file, shots=shots, seed=seed, out=out, obs_out=obs_out, sampler=name, progress=TERMINAL)
    TERMINAL.say(f"Wrote {shots:,} shots from the {used} sampler.")


@app.command()
def init(directory: Annotated[Path, Argument(help="The study's folder.")] = Path()) -> None:
    """Start a study, with an example plan that runs."""
    from harness.cli import show
    from harness.workflow.init import init

    show.started(init(directory))


@app.command()
def check(
    name: Name,
    host: Host = None,
    power: Annotated[float, Option(help="The power to plan shots for.")] = 0.9,
    pilot: Annotated[int | None, Option(help="Development shots. By default, about ten seconds' worth.")] = None,
    as_json: Json = False,
) -> None:
    """Try a plan before freezing it, and state its power."""
    from harness.workflow.check import check

    _finish(check(name, host=host, wanted_power=power, pilot=pilot, progress=TERMINAL), "checked", as_json)


@app.command()
def register(
    name: Name,
    yes: Annotated[bool, Option("--yes", help="Push to GitHub without asking.")] = False,
    host: Host = None,
    endpoint: Annotated[list[str] | None, Option(metavar="URL", help="A drand relay, in place of the plan's.")] = None,
) -> None:
    """Freeze a plan, have it witnessed, and wait for its round."""
    from harness.workflow.register import register

    standing = register(name, host=host, yes=yes, confirm=TERMINAL.confirm, endpoints=endpoint or (), progress=TERMINAL)
    print(f"Status: {standing.status}: {standing.reason}.\nNext: qec-harness run {name}")


@app.command()
def accuracy(name: Name, workers: Workers = None, host: Host = None, only: Only = None, as_json: Json = False) -> None:
    """Let every decoder read the registered shots."""
    from harness.workflow.measure import accuracy

    _finish(
        accuracy(name, workers=workers, host=host, only=only or (), progress=TERMINAL),
        "results",
        as_json,
        claims=False,
    )


@app.command()
def timing(name: Name, host: Host = None, only: Only = None, as_json: Json = False) -> None:
    """Time the decoders in fresh, pinned processes."""
    from harness.workflow.measure import timing

    results = timing(name, host=host, only=only or (), progress=TERMINAL)
    _finish(results, "results", as_json, _timing_status(results), claims=False)


@app.command()
def report(name: Name, as_json: Json = False) -> None:
    """Write reports/NAME/ from the records."""
    from harness.workflow.report import report

    results = report(name)
    TERMINAL.say(f"Wrote reports/{results.name}/.")
    _finish(results, "results", as_json)


@app.command()
def run(name: Name, workers: Workers = None, host: Host = None, as_json: Json = False) -> None:
    """Accuracy, timing and report in turn."""
    from harness.workflow.report import run

    results = run(name, workers=workers, host=host, progress=TERMINAL)
    TERMINAL.say(f"Wrote reports/{results.name}/. Commit it, with registrations/{results.name}/ and timing/.")
    _finish(results, "results", as_json, results.exit_status)


@app.command()
def gate(
    name: AnyName = None,
    status: Annotated[str | None, Option(help="The lowest status that passes, in place of gate.toml's.")] = None,
    regression: Annotated[
        bool, Option("--regression", help="Run today's decoders against their recorded outcomes.")
    ] = False,
    junit: Junit = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Judge the claims, for CI."""
    from harness.report.checks import publish

    if regression:
        from harness.workflow import regression as replaying

        checks = replaying.regression(name, workers=workers, progress=TERMINAL)
    else:
        from harness.workflow.gate import gate

        demand: Any = status
        checks = gate(name, status=demand)
    publish(checks, junit)
    _finish(checks, "checks", as_json, checks.exit_status)


@app.command()
def audit(
    name: AnyName = None,
    full: Annotated[bool, Option("--full", help="Decode every chunk again.")] = False,
    run_code: Annotated[bool, Option("--run-code", help="Run the study's own decoders, with your rights.")] = False,
    online: Annotated[bool, Option("--online", help="Ask GitHub about the push.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Check the failure rates on shots that you seed.")] = False,
    junit: Junit = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Replay the evidence."""
    from harness.report.checks import publish
    from harness.workflow.audit import audit

    checks = audit(name, full=full, run_code=run_code, online=online, fresh=fresh, workers=workers, progress=TERMINAL)
    publish(checks, junit)
    _finish(checks, "checks", as_json, checks.exit_status)


@app.command()
def conform(decoder: Annotated[str, Argument(help="A preset or module:attribute.")], as_json: Json = False) -> None:
    """Try a decoder on models that are easy to get wrong."""
    from harness.workflow.conform import conform

    checks = conform(decoder)
    _finish(checks, "checks", as_json, checks.exit_status)


@app.command()
def fit(basis: Annotated[str, Argument(help="The reference CPU.")] = "grace", as_json: Json = False) -> None:
    """Fit this machine's times to a reference CPU's."""
    from harness.workflow.fit import fit

    _finish(fit(basis, progress=TERMINAL), "fitted", as_json)


@app.command()
def doctor(as_json: Json = False) -> None:
    """Show what this host can control and observe."""
    from harness.workflow.doctor import doctor

    _finish(doctor(), "findings", as_json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of plan.toml."""
    from harness.registration.plan import Plan

    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Plan.model_json_schema(), indent=1))
