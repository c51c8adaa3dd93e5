"""The application, and the arguments and endings that its commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from harness import __version__, errors
from harness.cli.terminal import Terminal

if TYPE_CHECKING:
    from pydantic import BaseModel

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
Timeout = Annotated[float | None, Option(help="Seconds after which a worker's task has hung. By default, learnt.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or its scheduler file.")]
Sampling = Annotated[Sampler | None, Option(help="By default portable, wherever it is exact.")]


def finish(record: "BaseModel", view: str, as_json: bool, status: int = errors.HOLDS, **options: Any) -> NoReturn:
    if as_json:
        print(record.model_dump_json(indent=1))
    else:
        from harness.cli import show

        getattr(show, view)(record, **options)
    raise typer.Exit(status)


def timing_status(results: "Results") -> int:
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
