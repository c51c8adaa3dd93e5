"""The steps of `compare`, which makes a plan of one set and reads it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.accuracy.pool import Pool
from harness.codes import experiment
from harness.codes.shape import Shape
from harness.errors import HarnessError
from harness.progress import Progress
from harness.records.outcomes import ChunkResult
from harness.records.timing import RunHeader
from harness.registration import inputs, plan_rules, settings
from harness.registration.plan import LOCAL, Plan
from harness.registration.plan_sets import ShotSet
from harness.registration.plan_timing import Timing
from harness.registration.study import Study
from harness.shots.recorded import Format
from harness.shots.stream import CHUNK, SamplerName, Stream, require_count, seeded
from harness.workers import staging
from harness.workers.process import Code
from harness.workflow import jobs, naming

if TYPE_CHECKING:
    from harness.verdicts.results import Results
    from harness.verdicts.tally import Tally
    from harness.verdicts.windows import Judged

MAIN = "main"
_SHOTS = 100_000
_KEPT_CHUNKS = 1000
"""Of a read, to find routed shots in for timing."""


@dataclass(frozen=True)
class Read:
    plan: Plan
    stream: Stream
    seed: int
    tally: "Tally"
    first: list[ChunkResult]


def recorded_table(
    detectors: Path | str | None, observables: Path | str | None, format: Format | None
) -> dict[str, Any] | None:
    if detectors is not None:
        return {"detectors": str(detectors), "observables": observables and str(observables), "format": format}
    if observables or format:
        raise HarnessError("--observables and --format go with --detectors.")
    return None


def plan_of(
    file: Path, decoders: Sequence[str], shots: int | None, table: dict[str, Any], time: bool
) -> tuple[Plan, list[str]]:
    """The plan, and the names of the decoders that were asked for. Their parts come after them."""
    named, specs = naming.specs_of(Study.around_here(), decoders)
    require_count(1 if shots is None else shots)
    table = (
        table
        | {experiment.kind_of(file): str(file)}
        | ({"shots": shots or _SHOTS} if shots or not table["recorded"] else {})
    )
    plan = Plan(
        sets={MAIN: settings.validate(ShotSet, table, "compare")}, decoders=specs, timing=Timing() if time else None
    )
    for name in (name for name, spec in specs.items() if spec.recorded and not table["recorded"]):
        raise HarnessError(f"--decoder {name}: predictions need their shots. Add --detectors and --observables.")
    for key, problem in plan_rules.kinds(plan):
        raise HarnessError(f"--decoder {key[1]}: {problem}")
    for name, _ in plan_rules.unsettled(plan):
        raise HarnessError(
            f"--decoder {name}: give it a threshold, and if it is joint a weight. calibrate chooses them."
        )
    return plan, named


def read(
    plan: Plan,
    named: list[str],
    seed: int | None,
    sampler: SamplerName | None,
    pool: Pool,
    code: Code,
    progress: Progress,
) -> Read:
    planned, seed = plan.sets[MAIN], secrets.randbelow(10**9) if seed is None else seed
    pool.start(-(-planned.shots // CHUNK), [spec.use for spec in plan.decoders.values()])
    loaded = inputs.load_experiment(Path(), plan, MAIN)
    recorded = inputs.load_recorded(Path(), plan, MAIN, loaded)
    stream = seeded(
        loaded, sampler, seed, len(recorded.detectors) if recorded else planned.shots, str(planned.source), recorded
    )
    planned = planned.model_copy(update={"shots": stream.shots, "sampler": stream.sampler})
    plan = plan.model_copy(update={"sets": {MAIN: planned}}).routed_only(named)
    staging.run_builds(plan.decoders.values(), code.root or Path())

    from harness.verdicts import analysis  # noqa: F401 - imported while the workers start
    from harness.verdicts.tally import Tally

    tally, first = Tally(plan, MAIN), list[ChunkResult]()
    with progress.task("Reading", stream.shots, "shots") as advance:
        for result in pool.read(jobs.job(plan, MAIN, stream, plan.readers(MAIN)), range(stream.chunks), advance):
            tally.add(result)
            if plan.timing and plan.compositions and len(first) < _KEPT_CHUNKS:
                first.append(result)
            if tally.decided:
                break
    return Read(plan, stream, seed, tally, first)


def concluded(done: Read, code: Code, csv: Path | str | None, progress: Progress) -> "Results":
    from harness.report import sinter
    from harness.verdicts import analysis

    plan, planned, loaded, judged = done.plan, done.plan.sets[MAIN], done.stream.experiment, []
    if plan.timing:
        plan, timed = _time(plan, done.stream, done.first, code, progress)
        judged.append(timed)
    origin = analysis.Origin(
        Path(str(planned.source)).name,
        "exploratory",
        f"the shots were recorded in {Path(planned.recorded.detectors).name}"
        if planned.recorded
        else f"seed {done.seed}",
        seed=None if planned.recorded else done.seed,
        shapes={MAIN: Shape.of(loaded.circuit, loaded.detectors, loaded.observables)},
    )
    found = analysis.analyse(plan, origin, {MAIN: done.tally}, judged)
    if csv is not None:
        sinter.add(Path(csv), found)
    return found


def _time(plan: Plan, stream: Stream, read: list[ChunkResult], code: Code, progress: Progress) -> tuple[Plan, "Judged"]:
    # Imported here, so that a comparison without timing does not wait for them.
    from harness.timing import host, schedule
    from harness.timing.routed import routed_shots
    from harness.timing.runs import Run
    from harness.timing.session import Session
    from harness.timing.window import Source
    from harness.verdicts import windows
    from harness.workflow import defaults, survey

    experiments, decoders = (
        {MAIN: stream.experiment},
        [name for name, spec in plan.decoders.items() if not spec.recorded],
    )
    speeds = {name: survey.try_decoder(plan, experiments, name, code).speeds for name in decoders}
    plan = defaults.with_timing_shots(plan, experiments, speeds)
    due = list(schedule.contests(plan, decoders))
    source = Source(stream.experiment, stream.sampler, routed_shots(stream, read, schedule.routed_wanted(due, MAIN)))
    with Session(plan.timing or Timing(), code, gpu=any(map(plan.on_gpu, decoders))) as session:
        header = RunHeader(
            freeze="",
            host=LOCAL,
            number=1,
            decoders=decoders,
            machine=host.machine(),
            session_reference=session.reference(),
            prescreen=[],
            fits={},
        )
        run = Run(header, [], complete=False)
        session.finish(run, due, lambda _: source, stream.randomness, progress)
    return plan, windows.judge(plan, {}, stream.randomness, run)
