"""`accuracy` and `timing`: the two measurements of a frozen plan."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import files
from harness.accuracy.journal import Journal
from harness.accuracy.pool import Pool
from harness.accuracy.reader import Job
from harness.errors import HarnessError, suggest
from harness.progress import SILENT, Progress
from harness.records.timing import RunHeader
from harness.registration import freeze, git
from harness.registration.freeze import Frozen
from harness.registration.study import Study
from harness.timing import host as this_host
from harness.timing import runs, schedule
from harness.timing.runs import Run
from harness.timing.session import Session
from harness.timing.window import Source
from harness.verdicts import analysis, evidence
from harness.verdicts.results import Results
from harness.verdicts.tally import Tally
from harness.workers import staging
from harness.workflow import drift, fit
from harness.workflow.draft import choose_host
from harness.workflow.register import require_valid


def accuracy(
    name: str,
    *,
    root: Path | str = ".",
    workers: int | None = None,
    host: str | None = None,
    only: Sequence[str] = (),
    progress: Progress = SILENT,
) -> Results:
    """Let this host's decoders read the registered shots. It resumes where it was interrupted."""
    with _measuring(name, root) as frozen:
        plan, host = frozen.plan, choose_host(frozen.plan, host)
        decoders = _selected([name for name in plan.decoders if plan.hosts_of(name)[0] == host], only)
        due = {name: [d for d in decoders if d not in evidence.recorded(frozen, name)] for name in plan.sets}
        due = {name: waiting for name, waiting in due.items() if waiting and not plan.timing_only}
        if only and any(plan.sets[name].sequential for name in due):
            raise HarnessError("A sequential set is read by all of its decoders together. Leave out --only.")
        if due:
            drift.require_none(frozen, host, decoders)
            on_gpu = any(plan.decoders[name].gpu for name in decoders)
            with (
                staging.frozen_code(frozen, decoders) as code,
                Pool(code, 1 if workers is None and on_gpu else workers) as pool,
            ):
                for set_name, waiting in due.items():
                    _read(frozen, set_name, waiting, pool, progress)
        else:
            progress.say(
                "The plan has no claim on accuracy." if plan.timing_only else "These outcomes are already on file."
            )
        return analysis.of_registration(frozen)


def job_of(frozen: Frozen, set_name: str, decoders: Sequence[str]) -> Job:
    recipes = [frozen.plan.recipe(name, set_name) for name in decoders]
    return Job(
        set_name,
        frozen.stream(set_name),
        recipes,
        {name: frozen.plan.limit(name, set_name) for name in decoders},
    )


def _read(frozen: Frozen, set_name: str, decoders: list[str], pool: Pool, progress: Progress) -> None:
    job, tally = job_of(frozen, set_name, decoders), Tally(frozen.plan, set_name)
    journal = Journal(frozen, set_name, decoders)
    for result in journal.replay():
        tally.add(result)
    # After a crash between two outcome files, a sequential set's end is already in its manifest.
    end = sum(1 for _ in evidence.manifest(frozen, set_name)) or job.stream.chunks
    if not tally.decided:
        with progress.task(f"Reading {set_name}", job.stream.shots, "shots", tally.shots) as advance:
            tally.consume(journal.extend(pool.read(job, range(tally.chunks, end), advance)))
    journal.finish()


def timing(
    name: str,
    *,
    root: Path | str = ".",
    host: str | None = None,
    only: Sequence[str] = (),
    again: bool = True,
    progress: Progress = SILENT,
) -> Results:
    """Time this host's decoders, or finish an interrupted run.

    The first complete run on a host decides. Later ones are made only if `again`, and are only listed.
    """
    with _measuring(name, root) as frozen:
        plan, host = frozen.plan, choose_host(frozen.plan, host)
        decoders = _selected([name for name in plan.decoders if host in plan.hosts_of(name)], only)
        earlier = [judged.run for judged in analysis.judged_runs(frozen) if judged.run.header.host == host]
        timed = {name for run in earlier if run.complete for name in run.header.decoders}
        if plan.timing is None:
            progress.say("The plan has no [timing] table.")
        elif due := [name for name in decoders if again or name not in timed]:
            if timed.issuperset(due):
                progress.say("An earlier run decides. This one will be listed beside it.")
            drift.require_none(frozen, host, due)
            _time(frozen, host, due, earlier, progress)
        return analysis.of_registration(frozen)


def _time(frozen: Frozen, host: str, decoders: list[str], earlier: list[Run], progress: Progress) -> None:
    plan, machine, registration = frozen.plan, this_host.machine(), frozen.registration
    assert plan.timing is not None
    # Only the latest run of these decoders may go on. An earlier one would overrule a verdict once complete.
    latest = [run for run in earlier if set(run.header.decoders) & set(decoders)][-1:]
    unfinished = [
        run
        for run in latest
        if not run.complete and (run.header.decoders, run.header.machine.fingerprint) == (decoders, machine.fingerprint)
    ]
    fits = {} if unfinished else {b: fit.stored(registration.study, b, r) for b, r in frozen.freeze.references.items()}
    this_host.choose_cores(plan.timing.parallel)  # refuses a host that has too few
    gpu = any(plan.decoders[name].gpu for name in decoders)
    with staging.frozen_code(frozen, decoders) as code, Session(plan.timing, code, gpu=gpu) as session:
        if unfinished:
            run = unfinished[0]
        else:
            header = RunHeader(
                freeze=frozen.sha256,
                host=host,
                number=1 + max((run.header.number for run in earlier), default=0),
                decoders=decoders,
                machine=machine,
                prescreen=session.prescreen(),
                session_reference=session.reference(),
                fits=fits,
            )
            run = Run(header, [], complete=False, folder=runs.folder_of(frozen, header))
            files.write(registration.timing_folder / ".gitattributes", git.ATTRIBUTES)
        sources = {
            name: Source(frozen.experiments[name], shots.sampler or "portable") for name, shots in plan.sets.items()
        }
        session.finish(run, schedule.contests(plan, decoders), sources.__getitem__, frozen.randomness(), progress)


@contextlib.contextmanager
def _measuring(name: str, root: Path | str) -> Iterator[Frozen]:
    registration = Study.find(root).registration(name)
    with files.exclusive(registration.folder):
        frozen = freeze.require(registration)
        require_valid(frozen)
        frozen.randomness()
        yield frozen


def _selected(available: list[str], only: Sequence[str]) -> list[str]:
    for name in only:
        if name not in available:
            raise HarnessError(f'--only: this stage has no decoder "{name}" on this host. {suggest(name, available)}')
    return [name for name in available if name in only or not only]
