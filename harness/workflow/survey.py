"""Trying a plan's decoders on one host, to learn their speeds, their source files and their libraries."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from harness import files
from harness.accuracy.trial import Speed, Trial, Used
from harness.codes.experiment import Experiment
from harness.decoders.interface import Bits
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError
from harness.progress import Progress
from harness.records.base import Record
from harness.registration.freeze import Environment
from harness.registration.plan import Plan
from harness.registration.plan_decoders import DecoderSpec
from harness.shots import seeds
from harness.shots.stream import Stream
from harness.timing import host as this_host
from harness.workers import staging, versions
from harness.workers.process import Code, Worker
from harness.workflow import agreement, footprint

BASE_LIBRARIES = ("numpy", "stim")

_TRIAL_SHOTS = 4096

Speeds = dict[str, dict[str, Speed]]
"""By decoder, then by set."""


class Survey(Record):
    format: Literal["qec-harness/survey/1"] = "qec-harness/survey/1"
    plan_sha256: str
    environment: Environment
    speeds: Speeds
    code: dict[str, str]
    """The text hash of each source file, by its path in the study."""
    import_paths: list[str]
    artifacts: dict[str, str]


def fingerprint(plan: Plan, experiments: Mapping[str, Experiment]) -> str:
    """What a survey depends on. Shot counts and claims may change after it."""
    specs = [spec.model_dump_json(exclude={"shots"}) for spec in plan.decoders.values()]
    sets = [(name, e.circuit or e.model, e.postselected, dict(e.views)) for name, e in experiments.items()]
    return files.sha256(repr([list(plan.decoders), specs, sets]).encode())


def development_stream(plan: Plan, set_name: str, experiment: Experiment, shots: int) -> Stream:
    """Shots that no test set can have."""
    planned = plan.sets[set_name]
    tag = seeds.tag("development", set_name)
    return Stream(experiment, planned.sampler or "portable", b"", tag, shots, planned.chunk)


@dataclass(frozen=True)
class Tried:
    """By set, a decoder's speed, and some shots with its answers to them."""

    speeds: dict[str, Speed]
    samples: dict[str, tuple[Bits, Bits]]
    used: Used


def try_decoder(plan: Plan, experiments: Mapping[str, Experiment], name: str, code: Code, whole: bool = True) -> Tried:
    """A composition that is not `whole` here is tried as far as this host reads it."""
    speeds, samples = {}, {}
    timed = plan.timing if whole and plan.timed_in(name, "single") else None, plan.decoders[name].gpu
    with Worker(Trial, code) as worker:
        for set_name, experiment in experiments.items():
            shots, _ = development_stream(plan, set_name, experiment, _TRIAL_SHOTS).draw_all()
            recipe = plan.recipe(name, set_name, reading=not whole)
            speeds[set_name], answers = worker.call("run", recipe, set_name, experiment, shots, *timed)
            samples[set_name] = shots[: len(answers)], answers
            if plan.decoders[name].engines and plan.timing:
                count = agreement.affordable(speeds[set_name].batched)
                agreement.require(plan, recipe, set_name, development_stream(plan, set_name, experiment, count), worker)
        return Tried(speeds, samples, worker.call("used"))


def take(root: Path, plan: Plan, experiments: Mapping[str, Experiment], host: str, progress: Progress) -> Survey:
    here = [name for name in plan.decoders if host in plan.hosts_of(name) or host == plan.reader_of(name)]
    specs, sets = {name: plan.decoders[name] for name in here if plan.decoders[name].use}, list(plan.sets)
    staging.run_builds(specs.values(), root)
    for problem in staging.artifact_problems(specs.values(), root):
        raise HarnessError(f"In {root}, {problem}.")
    artifacts = {a.path: files.file_sha256(root / a.path) for spec in specs.values() for a in spec.artifacts}
    tried = {}
    for name in [*specs, *(name for name in here if name in plan.compositions)]:
        progress.say(f"Trying {name} on throw-away shots.")
        tried[name] = try_decoder(plan, experiments, name, Code(root, (str(root),)), host in plan.hosts_of(name))
    own = {name: footprint.of(name, spec, tried[name].used, root) for name, spec in specs.items() if spec.own}
    libraries = {name: own[name].libraries if spec.own else _libraries(spec, sets) for name, spec in specs.items()}
    needs = {name: sorted({*BASE_LIBRARIES}.union(*(libraries.get(s, ()) for s in plan.stages(name)))) for name in here}
    sources = {path.relative_to(root).as_posix() for found in own.values() for path in found.sources}
    code = sorted(sources | {PurePosixPath(path).as_posix() for spec in specs.values() for path in spec.files(sets)})
    survey = Survey(
        plan_sha256=fingerprint(plan, experiments),
        environment=Environment(
            python=platform.python_version(),
            machine=platform.machine(),
            cpu=this_host.machine().cpu,
            libraries={
                library: metadata.version(library) for library in sorted({*BASE_LIBRARIES}.union(*needs.values()))
            },
            needs=needs,
        ),
        speeds={name: found.speeds for name, found in tried.items()},
        code={path: files.text_sha256(root / path) for path in code if path not in artifacts},
        import_paths=list(dict.fromkeys([".", *(path for found in own.values() for path in found.import_paths)])),
        artifacts=artifacts,
    )
    try:
        _try_frozen_alone(root, plan, experiments, survey, {name: tried[name] for name in own})
    except HarnessError as error:
        raise HarnessError(
            f"{error}\nMeasurements run from a copy of the frozen files, and there it does not work as it does in the "
            "study. Use relative paths, and list what it reads under its sources, or large files under its artifacts."
        ) from None
    return survey


def _libraries(spec: DecoderSpec, sets: list[str]) -> set[str]:
    """Those of a preset, as they are installed here."""
    choices = [spec.on(name).options for name in sets]
    choices += [{**options, "engine": engine} for options in choices for engine in spec.engines]
    return {versions.installed_as(library) for options in choices for library in PRESETS[spec.use].needs(options)}


def _try_frozen_alone(
    root: Path, plan: Plan, experiments: Mapping[str, Experiment], survey: Survey, tried: dict[str, Tried]
) -> None:
    sources = {path: files.read_bytes(root / path) for path in survey.code}
    artifacts = {(root / path).resolve() for path in survey.artifacts}
    with staging.staged(sources, survey.import_paths, [plan.decoders[name] for name in tried], root) as code:
        for name, found in tried.items():
            with Worker(Trial, code) as worker:
                for set_name, (shots, answers) in found.samples.items():
                    again = worker.call("answers", plan.recipe(name, set_name), set_name, experiments[set_name], shots)
                    if not np.array_equal(again, answers):
                        raise HarnessError(f'Decoder "{name}" gives other answers on {set_name} in a second process.')
                for path in footprint.data_files(worker.call("used"), root):
                    if code.root and not path.is_relative_to(code.root) and path.resolve() not in artifacts:
                        raise HarnessError(f'Decoder "{name}" reads {path} by its absolute path.')
