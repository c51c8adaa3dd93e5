"""The commands on a study. Each imports what it needs when it runs, so that `--help` is quick."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from harness import errors
from harness.cli.app import (
    TERMINAL,
    AnyName,
    Cluster,
    Host,
    Json,
    Junit,
    Name,
    Only,
    Timeout,
    Workers,
    app,
    finish,
    timing_status,
)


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
    show.line(f"The report is in {done.root / 'reports' / done.results.name / 'report.html'}")
    raise typer.Exit(errors.worst([done.results.exit_status, done.audit.exit_status]))


@app.command()
def init(directory: Annotated[Path, Argument(help="The study's folder.")] = Path()) -> None:
    """Start a study, with an example plan that runs."""
    from harness.cli import show
    from harness.workflow.init import init

    show.started(init(directory))


@app.command()
def calibrate(name: Name, workers: Workers = None, as_json: Json = False) -> None:
    """Choose the compositions' thresholds on calibration shots."""
    from harness.workflow.calibrate import calibrate

    finish(calibrate(name, workers=workers, progress=TERMINAL), "calibrated", as_json)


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

    finish(check(name, host=host, wanted_power=power, pilot=pilot, progress=TERMINAL), "checked", as_json)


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
def accuracy(
    name: Name,
    workers: Workers = None,
    host: Host = None,
    only: Only = None,
    cluster: Cluster = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Let every decoder read the registered shots."""
    from harness.workflow.measure import accuracy

    finish(
        accuracy(
            name, workers=workers, host=host, only=only or (), cluster=cluster, timeout=timeout, progress=TERMINAL
        ),
        "results",
        as_json,
        claims=False,
    )


@app.command()
def timing(name: Name, host: Host = None, only: Only = None, as_json: Json = False) -> None:
    """Time the decoders in fresh, pinned processes."""
    from harness.workflow.measure import timing

    results = timing(name, host=host, only=only or (), progress=TERMINAL)
    finish(results, "results", as_json, timing_status(results), claims=False)


@app.command()
def report(name: Name, as_json: Json = False) -> None:
    """Write reports/NAME/ from the records."""
    from harness.workflow.report import report

    results = report(name)
    TERMINAL.say(f"Wrote reports/{results.name}/.")
    finish(results, "results", as_json)


@app.command()
def run(
    name: Name,
    workers: Workers = None,
    host: Host = None,
    cluster: Cluster = None,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Accuracy, timing and report in turn."""
    from harness.workflow.report import run

    results = run(name, workers=workers, host=host, cluster=cluster, timeout=timeout, progress=TERMINAL)
    TERMINAL.say(f"Wrote reports/{results.name}/. Commit it, with registrations/{results.name}/ and timing/.")
    finish(results, "results", as_json, results.exit_status)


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
    finish(checks, "checks", as_json, checks.exit_status)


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
    finish(checks, "checks", as_json, checks.exit_status)


@app.command()
def disagreements(
    name: Name,
    first: Annotated[str, Argument(help="A decoder of the plan.")],
    second: Annotated[str, Argument(help="Another.")],
    set_name: Annotated[str | None, Option("--set", help="Needed if the plan has several.")] = None,
    most: Annotated[int | None, Option(help="Only the first so many. By default all, of which 40 are shown.")] = None,
    out: Annotated[Path | None, Option(help="Write their detection events: .01, .b8, .r8, .hits or .dets.")] = None,
    obs_out: Annotated[Path | None, Option(help="Write their observables.")] = None,
    as_json: Json = False,
) -> None:
    """List the shots on which two decoders answer differently."""
    from harness.workflow.disagreements import disagreements

    found = disagreements(name, first, second, set=set_name, most=most, out=out, obs_out=obs_out)
    finish(found, "disagreements", as_json, most=most or 40)


@app.command()
def rank(
    name: Name,
    failure_rate: Annotated[float, Option(help="The cost of one failure a shot.")] = 0,
    time: Annotated[float, Option(help="The cost of a microsecond a shot.")] = 0,
    memory: Annotated[float, Option(help="The cost of a megabyte.")] = 0,
    qubits: Annotated[float, Option(help="The cost of a qubit.")] = 0,
    as_json: Json = False,
) -> None:
    """Rank the decoders by a weighted cost."""
    from harness.workflow.report import rank

    finish(rank(name, failure_rate=failure_rate, time=time, memory=memory, qubits=qubits), "ranked", as_json)


@app.command()
def fit(basis: Annotated[str, Argument(help="The reference CPU.")] = "grace", as_json: Json = False) -> None:
    """Fit this machine's times to a reference CPU's."""
    from harness.workflow.fit import fit

    finish(fit(basis, progress=TERMINAL), "fitted", as_json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of plan.toml."""
    from harness.registration.plan import Plan

    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Plan.model_json_schema(), indent=1))
