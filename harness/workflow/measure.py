"""`accuracy` and `timing`: the two measurements of a frozen plan."""

import contextlib
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from harness import files
from harness.accuracy import journal
from harness.accuracy.dealer import Dealer
from harness.accuracy.pool import Pool
from harness.errors import HarnessError, suggest
from harness.progress import SILENT, Progress
from harness.records.timing import RunHeader
from harness.registration import freeze, git
from harness.registration.freeze import Frozen
from harness.registration.study import Study
from harness.timing import host as this_host
from harness.timing import labels, runs, schedule
from harness.timing.routed import routed_shots
from harness.timing.runs import Run
from harness.timing.session import Session
from harness.timing.window import Source
from harness.verdicts import analysis, evidence
from harness.verdicts.results import Results
from harness.verdicts.routing import completed
from harness.verdicts.tally import Tally
from harness.workers import staging
from harness.workers.versions import own_code
from harness.workflow import drift, fit, jobs
from harness.workflow.draft import choose_host
from harness.workflow.register import require_valid


def accuracy(
    name: str,
    *,
    root: Path | str = ".",
    workers: int | None = None,
    host: str | None = None,
    only: Sequence[str] = (),
    cluster: str | None = None,
    timeout: float | None = None,
    progress: Progress = SILENT,
) -> Results:
    """Let this host's decoders read the registered shots. It resumes where it was interrupted.

    With `cluster`, the workers of that Dask scheduler do the decoding.
    """
    if cluster is not None and workers is not None:
        raise HarnessError("A cluster has its own workers. Leave out --workers.")
    with _measuring(name, root) as frozen:
        plan, host = frozen.plan, choose_host(frozen.plan, host)
        decoders = plan.with_parts(
            _selected([name for name in plan.decoders if plan.reader_of(name) == host], only), reading=True
        )
        due = {
            name: [d for d in plan.readers(name) if d in decoders and d not in evidence.recorded(frozen, name)]
            for name in plan.sets
        }
        due = {name: waiting for name, waiting in due.items() if waiting and not plan.timing_only}
        if only and any(plan.sets[name].sequential for name in due):
            raise HarnessError("A sequential set is read by all of its decoders together. Leave out --only.")
        if due:
            drift.require_none(frozen, host, decoders, versions=cluster is None)
            with (
                _local(frozen, decoders, workers, timeout)
                if cluster is None
                else _remote(frozen, host, decoders, cluster, timeout, progress)
            ) as dealer:
                for set_name, waiting in due.items():
                    _read(
                        frozen, set_name, journal.Journal.towards(frozen, set_name, waiting, decoders), dealer, progress
                    )
        else:
            progress.say(
                "The plan has no claim on accuracy." if plan.timing_only else "These outcomes are already on file."
            )
        journal.tidy(frozen)
        return analysis.of_registration(frozen)


@contextlib.contextmanager
def _local(frozen: Frozen, decoders: list[str], workers: int | None, timeout: float | None) -> Iterator[Dealer]:
    with (
        staging.frozen_code(frozen, decoders) as code,
        Pool(code, jobs.default_workers(frozen.plan, decoders, workers), timeout) as pool,
    ):
        yield pool


def _remote(
    frozen: Frozen, host: str, decoders: list[str], address: str, timeout: float | None, progress: Progress
) -> contextlib.AbstractContextManager[Dealer]:
    if find_spec("distributed") is None:
        raise HarnessError('--cluster needs the extra "cluster". In a clone: pip install ".[cluster]"')
    from harness.accuracy.cluster import Cluster
    from harness.accuracy.post import Shipment

    specs, environment = [frozen.plan.decoders[name] for name in decoders], frozen.freeze.hosts[host]
    artifacts = {
        a.path: files.read_bytes(frozen.registration.study.root / a.path) for spec in specs for a in spec.artifacts
    }
    libraries = {library: environment.libraries[library] for name in decoders for library in environment.needs[name]}
    shipment = Shipment(
        staging.frozen_sources(frozen) | artifacts, frozen.freeze.import_paths, specs, libraries, own_code()
    )
    return Cluster.connect(address, shipment, timeout, progress)


def _read(frozen: Frozen, set_name: str, log: journal.Journal, dealer: Dealer, progress: Progress) -> None:
    job, tally = jobs.registered(frozen, set_name, log.decoders), Tally(frozen.plan, set_name)
    for result in log.replay():
        tally.add(result)
    # Where another read has fixed a sequential set's end, that is in its manifest.
    end = sum(1 for _ in evidence.manifest(frozen, set_name)) or job.stream.chunks
    if not tally.decided and tally.chunks < end:
        with progress.task(f"Reading {set_name}", job.stream.shots, "shots", tally.shots) as advance:
            tally.consume(log.extend(dealer.read(job, range(tally.chunks, end), advance)))
    log.finish()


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
            drift.require_none(frozen, host, plan.with_parts(due))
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
    due, gpu = list(schedule.contests(plan, decoders)), any(map(plan.on_gpu, decoders))
    sources = {name: _source(frozen, name, schedule.routed_wanted(due, name)) for name in plan.sets}
    with staging.frozen_code(frozen, plan.with_parts(decoders)) as code, Session(plan.timing, code, gpu=gpu) as session:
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
        session.finish(run, due, sources.__getitem__, frozen.randomness(), progress)


def _source(frozen: Frozen, set_name: str, wanted: dict[str, int]) -> Source:
    plan, stream = frozen.plan, frozen.stream(set_name)
    for name in plan.compositions:
        if any(labels.stage(name, position) in wanted for position in range(len(plan.stages(name)))):
            needed = [part for part in plan.with_parts([name]) if part in plan.readers(set_name)]
            if missing := [part for part in needed if part not in evidence.recorded(frozen, set_name)]:
                raise HarnessError(
                    f"A fallback is timed on the shots that {name} routes, so {missing[0]} must read {set_name} first. "
                    f"On {plan.reader_of(missing[0])}, run: qec-harness accuracy {frozen.registration.name}"
                )
    read = (completed(plan, result) for result in evidence.results(frozen, set_name))
    return Source(stream.experiment, stream.sampler, routed_shots(stream, read, wanted))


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
