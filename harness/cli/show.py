"""Results for a person to read, on stdout."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from harness.report import tables
from harness.report.tables import compositions, times
from harness.report.tables.model import Table
from harness.verdicts.results import FitResult, Results
from harness.verdicts.wording import number

if TYPE_CHECKING:
    from harness.decoders.networks.card import Card
    from harness.records.calibration import Calibrated
    from harness.report.checks import Checks
    from harness.workflow.check import Checked
    from harness.workflow.disagreements import Disagreements
    from harness.workflow.doctor import Findings
    from harness.workflow.init import Started

_STYLES = {
    "holds": "green",
    "passed": "green",
    "fails": "red",
    "failed": "red",
    "not established": "yellow",
    "skipped": "dim",
}


def _console() -> Console:
    """Users' text is never read as markup, and a log is never squeezed to 80 columns."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 240)


def line(*parts: str | tuple[str, str]) -> None:
    _console().print(Text.assemble(*parts), soft_wrap=True)


def table(found: Table) -> None:
    grid = rich_table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, numeric in zip(found.columns, found.numeric, strict=True):
        grid.add_column(Text(column), justify="right" if numeric else "left", overflow="fold")
    for cells in found.cells:
        grid.add_row(*map(Text, cells))
    line((found.title, "bold"))
    _console().print(grid)
    line((found.note + "\n" if found.note else "", "dim"))


def results(found: Results, *, claims: bool = True) -> None:
    for one in tables.summary(found):
        table(one)
    for note in found.notes:
        line(("Note: ", "yellow"), note)
    for claim in found.claims if claims else ():
        line(
            (f"{claim.name}: {claim.verdict}", f"bold {_STYLES[claim.verdict]}"),
            f". The claim: {claim.statement}.",
        )
        for reason in claim.reasons:
            line(f"  {reason}")
    line(tables.status_line(found))


def checks(found: "Checks") -> None:
    registration = None
    for check in found.checks:
        if check.registration != registration:
            registration = check.registration
            line((f"{found.title}: {registration}".rstrip(": "), "bold"))
        line("  ", (check.result, _STYLES[check.result]), f"  {check.name}: {check.detail}")
    word = {0: "passed", 1: "failed", 3: "not established"}[found.exit_status]
    line((f"{found.title}: {word}", f"bold {_STYLES[word]}"))


def checked(found: "Checked") -> None:
    rows = [
        {
            "set": set_name,
            "sampler": found.samplers[set_name],
            "decoder": name,
            "us a shot, batched": number(speed.batched * 1e6),
            "single": number(speed.single * 1e6),
            "pure": "yes" if speed.pure else "no: built afresh for each chunk",
        }
        for name, speeds in found.speeds.items()
        for set_name, speed in speeds.items()
    ]
    table(Table("Decoders", rows, "Rough times on throw-away shots, for planning only."))
    rows = [
        {
            "claim": p.claim,
            "set": p.set,
            "A against B": f"{p.candidate} against {p.against}",
            "pilot: only A, only B fails": f"{p.only_candidate_fails:,}, {p.only_against_fails:,} in {p.pilot_shots:,}",
            "planned shots": f"{p.planned_shots:,}",
            "power": f"{int(p.power * 100)}%",
            f"shots for {found.wanted_power:.0%}": f"{p.shots_needed:,}"
            if p.shots_needed
            else "the pilot does not support it",
        }
        for p in found.powers
    ]
    if rows:
        table(
            Table(
                "Power",
                rows,
                "From development shots, with the pilot's effect lowered by one standard error.",
            )
        )
    if found.code:
        line(f"Code to be frozen: {', '.join(found.code)}")
    accuracy, timing = (timedelta(seconds=round(s)) for s in (found.accuracy_core_seconds, found.timing_seconds))
    line(
        f"Projected time: {accuracy} on one core for accuracy"
        + (f", and {timing} for timing." if found.timing_seconds else ".")
    )
    line(f"The plan is valid. Next: qec-harness register {found.name}")


def started(found: "Started") -> None:
    line(f"Started a study in {found.root}, with the plan registrations/example/plan.toml.")
    for path in found.kept:
        line(f"Kept {path} as it was.")
    if not found.portable_source:
        line("This qec-harness came from a local path. For CI, put a git URL that it can reach in requirements.txt.")
    line(
        "Next, in that folder:",
        *(f"\n  qec-harness {step} example" for step in ("check", "register", "run", "audit")),
    )


def findings(found: "Findings") -> None:
    rows = [{"item": f.item, "found": f.found or "unknown", "why it matters": f.meaning} for f in found.findings]
    table(Table("This host", rows, "What is unknown is reported as unknown in every timing, never as clean."))


def fitted(found: FitResult) -> None:
    factors = found.factors | {"common": found.common}
    rows = [
        {"decoder": name, "factor": f"{value:.4f}", "spread": f"{found.spreads[name]:.3f}"}
        for name, value in factors.items()
    ]
    note = (
        "Every CPU decoder takes the common factor."
        if found.use_common
        else "The factors disagree, so each decoder keeps its own."
    )
    table(Table(f"From this machine to {found.title}", rows, note))


def trained(card: "Card") -> None:
    stage = card.stages[-1]
    line(
        f"Trained {card.parameters:,} parameters on {stage.shots:,} shots in {timedelta(seconds=round(stage.seconds))}."
    )
    line(
        f"On {stage.held_out_shots:,} held-out shots it fails {stage.held_out_failures:,} times, "
        f"and a constant guess {stage.constant_guess_failures:,} times."
    )


def calibrated(found: "Calibrated") -> None:
    table(compositions.frontiers(found.frontiers))
    line("Stored in calibration.json, for register to freeze. A threshold or weight in the plan takes precedence.")


def ranked(found: Results) -> None:
    table(times.ranks(found))
    line(tables.status_line(found))


def disagreements(found: "Disagreements", most: int) -> None:
    rows = [
        {"shot": str(one.shot), "detection events": str(one.events), "fails": " and ".join(one.fails)}
        | {f"confidence of {name}": f"{value:.6g}" for name, value in one.confidences.items()}
        for one in found.shots[:most]
    ]
    summary = f"{' and '.join(found.decoders)} disagree on {found.total:,} shots of {found.set}"
    if rows:
        table(Table(summary, rows, f"These are the first {len(rows)}." * (len(rows) < found.total)))
    else:
        line(summary + ".")
