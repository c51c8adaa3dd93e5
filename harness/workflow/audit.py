"""`audit`: replay a registration's evidence, as a numbered list of checks."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.progress import SILENT, Progress
from harness.registration import web
from harness.registration.freeze import Frozen
from harness.registration.study import Study
from harness.report.checks import Check, Checks
from harness.verdicts import analysis, roster
from harness.workflow import consistency, published
from harness.workflow.gate import Policy, chosen, concluded
from harness.workflow.replay import Replay

Step = tuple[str, Callable[[], str | None], str]
"""A check's name, the check, and why it is skipped if it returns nothing."""

_FIRST = "freeze and history"
_UNFINISHED = {
    ("gap before the round", "failed"),
    ("beacon", "not established"),
    ("outcome records", "not established"),
    ("timing windows", "not established"),
}
"""What a void or unfinished registration shows. An exemption covers these, and never false evidence."""


def audit(
    name: str | None = None,
    *,
    root: Path | str = ".",
    full: bool = False,
    run_code: bool = False,
    online: bool = False,
    fresh: bool = False,
    workers: int | None = None,
    progress: Progress = SILENT,
) -> Checks:
    """Check that the evidence of one registration, or of all, is what it claims to be.

    It judges the evidence, not the claims: a failed claim that is honestly reported passes.
    None of the study's own code runs without `run_code`, and nothing is fetched without `online`.
    """
    study, checks = Study.find(root), list[Check]()
    exempt = Policy.of(study).exempt if name is None else {}
    for registration in chosen(study, name):
        try:
            frozen = roster.frozen(registration)
        except (Mismatch, NotCheckable) as problem:
            check = Check.of_problem(registration.name, f"1. {_FIRST}", problem)
            checks.append(check.excused("abandoned") if name is None and not registration.folder.exists() else check)
            continue
        with Replay.open(frozen, run_code=run_code, full=full, workers=workers, progress=progress) as replay:
            for check in _run(registration.name, _steps(frozen, replay, online, fresh)):
                unfinished = (check.name.partition(". ")[2], check.result) in _UNFINISHED
                checks.append(
                    check.excused(exempt[frozen.freeze.name]) if unfinished and frozen.freeze.name in exempt else check
                )
    if name is None and checks:
        checks += _run("reports/", [("index", lambda: published.index(study), "There is none.")])
    return concluded("Audit", checks, judged=any(check.result != "skipped" for check in checks))


def _steps(frozen: Frozen, replay: Replay, online: bool, fresh: bool) -> list[Step]:
    results = functools.cache(lambda: analysis.of_registration(frozen))
    pushed, unread = frozen.registration.github_file.exists(), "No shots have been read."
    return [
        (_FIRST, lambda: consistency.freeze_and_history(frozen), ""),
        ("error models", lambda: consistency.error_models(frozen), ""),
        ("witnesses", lambda: consistency.witnesses(frozen), ""),
        (
            "GitHub's record",
            lambda: consistency.github_record(frozen, web.Clock()) if pushed and online else None,
            "Not checked here: the record is unsigned, so this needs --online." if pushed else "There is none.",
        ),
        ("gap before the round", lambda: consistency.gap(frozen), "A rehearsal claims none."),
        ("beacon", lambda: consistency.beacon(frozen), ""),
        ("seeds", lambda: consistency.seeds(frozen), unread),
        ("outcome records", lambda: consistency.outcome_records(frozen), "It is a timing-only registration."),
        ("chunk hashes", replay.chunk_hashes, unread),
        ("outcomes", replay.outcomes, unread),
        (
            "fresh shots",
            lambda: replay.fresh() if fresh else None,
            "No decoder was run." if fresh else "This needs --fresh.",
        ),
        ("timing windows", lambda: consistency.timing_windows(frozen), "The plan has no timing."),
        ("analysis", lambda: consistency.verdicts(results()), ""),
        ("report", lambda: published.report(frozen, results(), figures=replay.full), "None has been written."),
    ]


def _run(registration: str, steps: list[Step]) -> Iterator[Check]:
    """A fault that stops several checks is reported by the first of them."""
    stopped: dict[str, int] = {}
    for number, (title, step, why_skipped) in enumerate(steps, start=1):
        name = f"{number}. {title}"
        try:
            found = step()
        except HarnessError as problem:
            first = stopped.setdefault(str(problem), number)
            yield Check.of_problem(
                registration, name, problem if first == number else NotCheckable(f"Stopped by check {first}.")
            )
        else:
            yield Check(
                registration=registration,
                name=name,
                result="passed" if found else "skipped",
                detail=found or why_skipped,
            )
