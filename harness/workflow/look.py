"""`compare`: a paired look at decoders, with no plan and no git."""

import secrets
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.accuracy.pool import Pool
from harness.accuracy.reader import Job
from harness.codes import experiment
from harness.decoders.presets import problem_with
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.records.timing import RunHeader
from harness.registration import settings
from harness.registration.plan import LOCAL, DecoderSpec, Plan, ShotSet
from harness.registration.plan_timing import Timing
from harness.registration.study import Study
from harness.shots.stream import CHUNK, SamplerName, Stream, seeded
from harness.workers import staging
from harness.workers.process import Code

if TYPE_CHECKING:
    from harness.verdicts.results import Results
    from harness.verdicts.windows import Judged

MAIN = "main"


def compare(
    file: Path | str,
    decoders: Sequence[str],
    *,
    shots: int = 100_000,
    seed: int | None = None,
    workers: int | None = None,
    time: bool = False,
    sequential: bool = False,
    sampler: SamplerName | None = None,
    progress: Progress = SILENT,
) -> "Results":
    """Compare the first decoder with each other one, on the same shots of a `.stim` or `.dem` file.

    With `sequential`, `shots` is a cap, and the read stops once every comparison is decided.
    """
    study, code = surroundings()
    specs = specs_of(study, decoders)
    seed = secrets.randbelow(10**9) if seed is None else seed
    on_gpu = any(spec.gpu for spec in specs.values())
    with Pool(code, 1 if workers is None and on_gpu else workers) as pool:
        pool.start(-(-shots // CHUNK), [spec.use for spec in specs.values()])
        from harness.verdicts import analysis  # imported while the workers start
        from harness.verdicts.tally import Tally

        stream = seeded(experiment.load(Path(file)), sampler, seed, shots, str(file))
        staging.run_builds(specs.values(), study.root)
        planned = ShotSet(shots=shots, sampler=stream.sampler, sequential=sequential)
        plan = Plan(sets={MAIN: planned}, decoders=specs, timing=Timing() if time else None)
        job = Job(
            MAIN,
            stream,
            [plan.recipe(name, MAIN) for name in specs],
            {name: plan.limit(name, MAIN) for name in specs},
        )
        tally = Tally(plan, MAIN)
        with progress.task("Reading", shots, "shots") as advance:
            tally.consume(pool.read(job, range(stream.chunks), advance))
    judged = []
    if time:
        plan, timed = _time(plan, stream, code, progress)
        judged.append(timed)
    origin = analysis.Origin(Path(file).name, "exploratory", f"seed {seed}", seed=seed)
    return analysis.analyse(plan, origin, {MAIN: tally}, judged)


def surroundings() -> tuple[Study, Code]:
    """The study around the working directory, or else that directory, and where decoders are looked for."""
    try:
        study = Study.find()
    except HarnessError:
        study = Study(Path.cwd())
    return study, Code(study.root, tuple(dict.fromkeys([str(Path.cwd()), str(study.root), *filter(None, sys.path)])))


def specs_of(study: Study, decoders: Sequence[str]) -> dict[str, DecoderSpec]:
    """A decoder that is given twice gets a number, so that it can be timed against itself."""
    if isinstance(decoders, str) or not decoders:
        raise HarnessError("Give a list of decoders, the candidate first: --decoder A --decoder B.")
    specs = {}
    for i, use in enumerate(decoders):
        spec = settings.validate(DecoderSpec, study.with_baseline({"use": use}), use).model_copy(update={"hosts": None})
        if problem := problem_with(spec.use, spec.options):
            raise HarnessError(f"--decoder: {problem}")
        specs[f"{use}#{decoders[: i + 1].count(use)}" if use in decoders[:i] else use] = spec
    return specs


def _time(plan: Plan, stream: Stream, code: Code, progress: Progress) -> tuple[Plan, "Judged"]:
    # Imported here, so that a comparison without timing does not wait for them.
    from harness.timing import host, schedule
    from harness.timing.runs import Run
    from harness.timing.session import Session
    from harness.timing.window import Source
    from harness.verdicts import windows
    from harness.workflow import draft, survey

    experiments, decoders = {MAIN: stream.experiment}, list(plan.decoders)
    speeds = {name: survey.try_decoder(plan, experiments, name, code).speeds for name in decoders}
    plan = draft.with_timing_shots(plan, experiments, speeds)
    with Session(plan.timing or Timing(), code, gpu=any(spec.gpu for spec in plan.decoders.values())) as session:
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
        run, source = Run(header, [], complete=False), Source(stream.experiment, stream.sampler)
        session.finish(run, schedule.contests(plan, decoders), lambda _: source, stream.randomness, progress)
    return plan, windows.judge(plan, {}, stream.randomness, run)
