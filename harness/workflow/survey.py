"""Trying a plan's decoders on one host, to learn their speeds, their source files and their libraries."""

import functools
import platform
import sysconfig
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Literal

import harness
from harness import files
from harness.accuracy.trial import Speed, Trial
from harness.codes.experiment import Experiment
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


def try_decoder(
    plan: Plan, experiments: Mapping[str, Experiment], name: str, code: Code
) -> tuple[dict[str, Speed], dict[str, str], list[str]]:
    """Its speed on each set, the file of each module that it imports, and its import path."""
    with Worker(Trial, code) as worker:
        speeds = {}
        for set_name, experiment in experiments.items():
            shots, _ = development_stream(plan, set_name, experiment, _TRIAL_SHOTS).draw_all()
            speeds[set_name] = worker.call("run", plan.recipe(name, set_name), set_name, experiment, shots)
        modules, paths = worker.call("imported")
    return speeds, modules, paths


def take(root: Path, plan: Plan, experiments: Mapping[str, Experiment], host: str, progress: Progress) -> Survey:
    specs = {name: spec for name, spec in plan.decoders.items() if host in plan.hosts_of(name)}
    staging.run_builds(specs.values(), root)
    for problem in staging.artifact_problems(specs.values(), root):
        raise HarnessError(f"In {root}, {problem}.")
    artifacts = {a.path: files.file_sha256(root / a.path) for spec in specs.values() for a in spec.artifacts}
    speeds, needs, sources, import_paths = {}, {}, set[Path](), dict[str, None]()
    for name, spec in specs.items():
        progress.say(f"Trying {name} on throw-away shots.")
        speeds[name], modules, paths = try_decoder(plan, experiments, name, Code(root, (str(root),)))
        if spec.use in PRESETS:
            needs[name] = sorted({*BASE_LIBRARIES, *PRESETS[spec.use].libraries})
            continue
        libraries, own = _sort_modules(name, modules, root)
        needs[name] = sorted({*BASE_LIBRARIES, *libraries})
        sources |= {path for path in own if path.suffix == ".py" or not spec.build}
        sources |= {path for pattern in spec.sources for path in _matching(name, pattern, root)}
        inside = [
            Path(path).resolve() for path in paths if any(file.is_relative_to(Path(path).resolve()) for file in own)
        ]
        import_paths |= dict.fromkeys(path.relative_to(root).as_posix() for path in inside if path.is_relative_to(root))
    code = {path.relative_to(root).as_posix(): path for path in sorted(sources)}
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
        speeds=speeds,
        code={name: files.text_sha256(path) for name, path in code.items() if name not in artifacts},
        import_paths=list({".": None} | import_paths),
        artifacts=artifacts,
    )
    _try_frozen_alone(root, plan, experiments, survey)
    return survey


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _sort_modules(decoder: str, modules: dict[str, str], root: Path) -> tuple[set[str], set[Path]]:
    """The installed distributions, and the study's own files, that these modules come from."""
    known = [Path(harness.__file__).parent.resolve(), Path(sysconfig.get_path("stdlib")).resolve()]
    libraries, own = set(), set()
    for module, file in modules.items():
        path = Path(file).resolve()
        if {"site-packages", "dist-packages"} & set(path.parts):
            libraries |= {name.lower() for name in _distributions().get(module.partition(".")[0], ())}
        elif not Path(file).is_absolute() or not path.is_file() or any(map(path.is_relative_to, known)):
            continue
        elif path.is_relative_to(root):
            own.add(path)
        else:
            raise HarnessError(
                f'Decoder "{decoder}" imports {path}, which is neither in the study nor an installed release, '
                "so it cannot be frozen. Move it into the study, or install it without --editable."
            )
    return libraries, own


def _matching(decoder: str, pattern: str, root: Path) -> list[Path]:
    found = [path for path in root.glob(pattern + "/*" * pattern.endswith("**")) if path.is_file()]
    skipped = ("registrations", "reports", ".git")
    found = [p for p in found if p.relative_to(root).parts[0] not in skipped and "__pycache__" not in p.parts]
    if not found:
        raise HarnessError(
            f'decoders.{decoder}.sources: "{pattern}" matches no file in {root}, outside registrations/.'
        )
    return found


def _try_frozen_alone(root: Path, plan: Plan, experiments: Mapping[str, Experiment], survey: Survey) -> None:
    """Measurements and audits run from a copy of the frozen files. Find out now if one is missing."""
    own = [name for name in survey.speeds if plan.decoders[name].use not in PRESETS]
    sources = {path: files.read_bytes(root / path) for path in survey.code}
    try:
        with staging.staged(sources, survey.import_paths, [plan.decoders[name] for name in own], root) as code:
            for name in own:
                try_decoder(plan, experiments, name, code)
    except HarnessError as error:
        raise HarnessError(
            f"{error}\nThis works in the study, but not from the files that would be frozen. "
            "List the files that it reads under the decoder's sources, or large ones under its artifacts."
        ) from None
