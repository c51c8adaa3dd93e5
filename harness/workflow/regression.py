"""`gate --regression`: today's decoders on the registered shots, against their own recorded outcomes."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from harness.accuracy.pool import Pool
from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.progress import SILENT, Progress
from harness.registration.freeze import Frozen
from harness.registration.plan import Plan
from harness.registration.study import Study
from harness.report.checks import Check, Checks
from harness.stats.paired import Table, mcnemar_log10
from harness.verdicts import evidence, roster, wording
from harness.workers import staging
from harness.workers.process import Code
from harness.workflow import jobs
from harness.workflow.gate import Policy, chosen, concluded


def regression(
    name: str | None = None,
    *,
    root: Path | str = ".",
    workers: int | None = None,
    progress: Progress = SILENT,
) -> Checks:
    """Fail if a candidate, or any of the study's own decoders, now fails more often than its margin allows.

    The shots have been seen, so this guards against accidents and is no evidence for a claim.
    """
    study = Study.find(root)
    policy, checks = Policy.of(study), list[Check]()
    for registration in chosen(study, name):
        if registration.name in policy.exempt:
            detail = f"Exempt ({policy.exempt[registration.name]})."
            checks.append(Check(registration=registration.name, name="regression", result="skipped", detail=detail))
            continue
        try:
            checks += _replay(roster.frozen(registration), policy.regression_margin, workers, progress)
        except (Mismatch, NotCheckable) as problem:
            checks.append(Check.of_problem(registration.name, "evidence", problem))
        except HarnessError as problem:  # a decoder that no longer runs has regressed
            checks.append(Check(registration=registration.name, name="decoders", result="failed", detail=str(problem)))
    return concluded("Regression check on seen shots", checks)


def _replay(frozen: Frozen, margin: float, workers: int | None, progress: Progress) -> Iterator[Check]:
    if frozen.plan.timing_only:
        yield Check(registration=frozen.freeze.name, name="regression", result="skipped", detail="It is timing only.")
        return
    root, written = frozen.registration.study.root, frozen.registration.load_plan()
    today = frozen.plan.with_decoders({name: spec for name, spec in written.decoders.items() if spec.use})
    candidates = {name for claim in today.claims for name in claim.candidate} or {next(iter(today.decoders))}
    watched = [name for name, spec in today.decoders.items() if not spec.recorded and (name in candidates or spec.own)]
    staging.run_builds([today.decoders[name] for name in today.with_parts(watched)], root)
    code = Code(root, tuple(str(root / path) for path in frozen.freeze.import_paths))
    with Pool(code, jobs.default_workers(today, watched, workers)) as pool:
        for set_name in today.sets:
            if not (names := [name for name in watched if name in frozen.plan.readers(set_name)]):
                continue
            if missing := [name for name in names if name not in evidence.recorded(frozen, set_name)]:
                raise NotCheckable(f"There are no outcomes of {wording.listed(missing)} on {set_name} to compare with.")
            for name, table in _tables(frozen, today, set_name, names, pool, progress).items():
                before, now = table.both + table.only_against, table.both + table.only_candidate
                detail = f"On {table.shots:,} seen shots it fails {now:,} times, against {before:,} on record"
                if table.discordant:
                    detail += (
                        f": {table.only_candidate:,} new failures and {table.only_against:,} mended (p = "
                        f"{wording.p_value(mcnemar_log10(table))}). The margin is {100 * margin:g}% of those on record"
                    )
                yield Check(
                    registration=frozen.registration.name,
                    name=f"{name} on {set_name}",
                    result="passed" if now - before <= margin * before else "failed",
                    detail=detail + ("." if table.discordant else ", and on the same shots."),
                )


def _tables(
    frozen: Frozen, today: Plan, set_name: str, names: list[str], pool: Pool, progress: Progress
) -> dict[str, Table]:
    recipes = [today.recipe(name, set_name, reading=True) for name in names]
    job = dataclasses.replace(jobs.registered(frozen, set_name, names), recipes=recipes)
    chunks = evidence.tally(frozen, set_name).chunks
    tables = dict.fromkeys(names, Table(0, 0, 0, 0))
    with progress.task(f"Reading {set_name} again", chunks, "chunks") as advance:
        for old, new in zip(evidence.results(frozen, set_name), pool.read(job, range(chunks)), strict=True):
            if not new.chunk.matches(old.chunk):
                raise NotCheckable(
                    f"Chunk {old.chunk.index} of {set_name} comes out differently here. Run an audit to see why."
                )
            for name, outcomes in new.outcomes.items():
                tables[name] += Table.of(
                    new.chunk.kept_among(outcomes.shots), outcomes.failed(), old.outcomes[name].failed()
                )
            advance(1)
    return tables
