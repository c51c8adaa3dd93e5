"""Trying a plan's decoders on one host, to learn their speeds, their source files and their libraries."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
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
from harness.shots import seeds
from harness.shots.stream import Stream
from harness.workers import staging
from harness.workers.process import Code, Worker
from harness.workflow import footprint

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
    parts = [spec.model_dump_json() for spec in plan.decoders.values()]
    return files.sha256(
        repr([list(plan.decoders), parts, [(n, e.circuit or e.model) for n, e in experiments.items()]]).encode()
    )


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


def try_decoder(plan: Plan, experiments: Mapping[str, Experiment], name: str, code: Code) -> Tried:
    speeds, samples, spec = {}, {}, plan.decoders[name]
    timed = plan.timing if spec.timed else None, spec.gpu
    with Worker(Trial, code) as worker:
        for set_name, experiment in experiments.items():
            shots, _ = development_stream(plan, set_name, experiment, _TRIAL_SHOTS).draw_all()
            speeds[set_name], answers = worker.call(
                "run", plan.recipe(name, set_name), set_name, experiment, shots, *timed
            )
            samples[set_name] = shots[: len(answers)], answers
        return Tried(speeds, samples, worker.call("used"))


def take(root: Path, plan: Plan, experiments: Mapping[str, Experiment], host: str, progress: Progress) -> Survey:
    specs = {name: spec for name, spec in plan.decoders.items() if host in plan.hosts_of(name)}
    staging.run_builds(specs.values(), root)
    for problem in staging.artifact_problems(specs.values(), root):
        raise HarnessError(f"In {root}, {problem}.")
    artifacts = {a.path: files.file_sha256(root / a.path) for spec in specs.values() for a in spec.artifacts}
    tried = {}
    for name in specs:
        progress.say(f"Trying {name} on throw-away shots.")
        tried[name] = try_decoder(plan, experiments, name, Code(root, (str(root),)))
    own = {
        name: footprint.of(name, spec, tried[name].used, root)
        for name, spec in specs.items()
        if spec.use not in PRESETS
    }
    needs = {
        name: sorted({*BASE_LIBRARIES, *(own[name].libraries if name in own else PRESETS[spec.use].libraries)})
        for name, spec in specs.items()
    }
    code = sorted({path.relative_to(root).as_posix() for found in own.values() for path in found.sources})
    survey = Survey(
        plan_sha256=fingerprint(plan, experiments),
        environment=Environment(
            python=platform.python_version(),
            machine=platform.machine(),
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
