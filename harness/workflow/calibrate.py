"""`calibrate`: each composition's threshold, and the weight of its joint decision, from shots of their own."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import files
from harness.accuracy.pool import Pool
from harness.accuracy.reader import Job
from harness.accuracy.trial import Trial
from harness.decoders.composition import no_confidence
from harness.decoders.interface import Recipe
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.records import base
from harness.records.calibration import Calibrated, Frontier, Point
from harness.registration import freeze
from harness.registration.plan import Plan
from harness.registration.plan_decoders import Calibration
from harness.registration.study import Study
from harness.shots import seeds
from harness.shots.stream import Stream
from harness.workers.process import Code, Worker
from harness.workflow import defaults, jobs, survey
from harness.workflow.draft import Draft

_WEIGHTS = [round(10 ** (step / 8), 4) for step in range(-12, 13)]
_TIMED_SHOTS = 4096
_LARGEST = float(np.finfo(np.float64).max)


def calibrate(
    name: str, *, root: Path | str = ".", workers: int | None = None, progress: Progress = SILENT
) -> Calibrated:
    """Draw each composition's routing frontier, choose from it, and store the choice for `register` to freeze.

    Every part runs on this machine, whatever its hosts.
    """
    registration = Study.find(root).registration(name)
    with files.exclusive(registration.folder):
        if freeze.find(registration):
            raise HarnessError(f"{registration.name} is frozen, with its thresholds. Calibrate an amendment of it.")
        draft = Draft.of(registration, calibrating=True)
        plan, root = draft.plan, registration.study.root
        if not plan.compositions:
            raise HarnessError(
                f"{registration.plan_file} has no composition: no decoder with a frontend and a fallback."
            )
        leaves = {part for name in plan.compositions for part in plan.stages(name)}
        here = {part: spec.model_copy(update={"hosts": None}) for part, spec in plan.decoders.items() if part in leaves}
        tried = survey.take(
            root, plan.model_copy(update={"decoders": here, "timing": None}), draft.experiments, plan.hosts[0], progress
        )
        frontiers, code = [], Code(root, (str(root),))
        with Pool(code, jobs.default_workers(plan, list(leaves), workers)) as pool:
            for set_name, experiment in draft.experiments.items():
                for composition in sorted(plan.compositions, key=lambda one: len(plan.stages(one))):  # inner ones first
                    rule, planned = plan.decoders[composition].calibration or Calibration(), plan.sets[set_name]
                    tag = seeds.tag("calibration", set_name)
                    stream = Stream(experiment, planned.sampler or "portable", b"", tag, rule.shots, planned.chunk)
                    found = frontier(plan, set_name, composition, stream, pool, code, progress)
                    plan = defaults.with_frontier(plan, found)
                    if plan.decoders[composition].joint:
                        found = _with_weight(plan, found, stream, pool, progress)
                        plan = defaults.with_frontier(plan, found)
                    frontiers.append(found)
        record = Calibrated(
            plan_sha256=survey.fingerprint(draft.plan, draft.experiments),
            files={path: files.text_sha256(root / path) for path in [*tried.code, *tried.artifacts]},
            frontiers=frontiers,
        )
        base.write(registration.calibration_file, record)
    return record


def frontier(
    plan: Plan, set_name: str, name: str, stream: Stream, pool: Pool, code: Code, progress: Progress
) -> Frontier:
    rule, parts = plan.decoders[name].calibration or Calibration(), plan.compositions[name]
    job = dataclasses.replace(jobs.trial(plan, set_name, stream, list(dict.fromkeys(parts))), condense=False)
    confidence, front, back, sample = _read(job, name, *parts, pool, progress)
    finite = np.clip(confidence, -_LARGEST / 4, _LARGEST / 4)
    fractions = sorted(set(rule.fractions))
    thresholds = [float(np.quantile(finite, q)) if q else -_LARGEST for q in fractions]
    groups = [sample[confidence[: len(sample)] < threshold][:_TIMED_SHOTS] for threshold in thresholds]
    with Worker(Trial, code) as worker:
        [front_s], [alone_s, *routed_s] = (
            worker.call(
                "seconds", plan.recipe(part, set_name), set_name, stream.experiment, [sample[:_TIMED_SHOTS], *more]
            )
            for part, more in zip(parts, ([], groups), strict=True)
        )
    points = []
    for fraction, threshold, seconds in zip(fractions, thresholds, routed_s, strict=True):
        routed = confidence < threshold
        speed_up = alone_s / (front_s + routed.mean() * (seconds or alone_s))
        points.append(
            Point(
                fraction=fraction,
                threshold=threshold,
                routed=int(routed.sum()),
                failures=int(np.where(routed, back, front).sum()),
                speed_up=float(f"{speed_up:.3g}"),
                within_limit=speed_up >= (rule.faster or 0),
            )
        )
    planning = rule.target * int(back.sum())
    target = planning - 2 * math.sqrt(2 * planning)
    if (chosen := choose(points, target)) is None:
        raise HarnessError(
            f"{name} on {set_name}: no routed fraction is predicted to be {rule.faster:g} times as fast as {parts[1]}; "
            f"the best is {max(point.speed_up for point in points):g}. Lower calibration.faster."
        )
    counts = {"shots": len(confidence), "frontend_failures": int(front.sum()), "fallback_failures": int(back.sum())}
    return Frontier(set=set_name, decoder=name, **counts, target=round(target, 2), points=points, chosen=chosen)


def choose(points: Sequence[Point], target: float) -> Point | None:
    """Within the speed limit: the smallest fraction that meets the target, or else the one with the fewest failures."""
    allowed = [point for point in points if point.within_limit]
    return next(
        (point for point in allowed if point.failures <= target), min(allowed, key=lambda p: p.failures, default=None)
    )


def _read(
    job: Job, name: str, frontend: str, fallback: str, pool: Pool, progress: Progress
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], NDArray[np.uint8]]:
    """For each kept shot the frontend's confidence, and whether each part fails. Also the first of those shots."""
    columns = []
    with progress.task(f"Calibrating {name} on {job.set}", job.stream.shots, "shots") as advance:
        for part in pool.whole(job, range(job.stream.chunks), advance):
            chunk, outcomes = part.result.chunk, part.result.outcomes
            confidence, shots = part.confidences.get(frontend, np.full(chunk.shots, np.nan)), np.arange(chunk.shots)
            confidence[outcomes[frontend].gave_up or []] = -np.inf
            failed = [np.isin(shots, list(outcomes[one].failed())) for one in (frontend, fallback)]
            columns.append([np.delete(column, chunk.discarded or []) for column in (confidence, *failed)])
    confidence, front, back = map(np.concatenate, zip(*columns, strict=True))
    if np.isnan(confidence).any():
        raise HarnessError(f'Composition "{name}": {no_confidence(frontend)}')
    if not len(confidence):
        raise HarnessError(f"Post-selection discarded every calibration shot of {job.set}.")
    chunks = [
        job.stream.draw(index) for index in range(min(job.stream.chunks, 1 + 20 * _TIMED_SHOTS // job.stream.chunk))
    ]
    return confidence, front, back, np.concatenate([chunk.kept(chunk.detectors) for chunk in chunks])


def _with_weight(plan: Plan, found: Frontier, stream: Stream, pool: Pool, progress: Progress) -> Frontier:
    """The weight on a logarithmic grid with the fewest failures, on shots that did not choose the threshold."""
    stream = dataclasses.replace(stream, tag=seeds.tag("calibration", found.set, "joint"))
    job = jobs.trial(plan, found.set, stream, plan.compositions[found.decoder])
    routing = plan.recipe(found.decoder, found.set).routing
    assert routing is not None
    tries = [Recipe(f"weight {w}", "", routing=dataclasses.replace(routing, weight=w)) for w in [*_WEIGHTS, None]]
    limits = job.limits | {recipe.name: stream.shots for recipe in tries}
    failures = np.zeros(len(tries), int)
    with progress.task(f"Fitting the weight of {found.decoder} on {found.set}", stream.shots, "shots") as advance:
        for result in pool.read(Job(found.set, stream, [*job.recipes, *tries], limits), range(stream.chunks), advance):
            failures += [len(result.outcomes[recipe.name].failed()) for recipe in tries]
    best = np.flatnonzero(failures[:-1] == failures[:-1].min())
    return found.model_copy(
        update={"weight": _WEIGHTS[best[len(best) // 2]], "joint_failures": (int(failures[best[0]]), int(failures[-1]))}
    )
