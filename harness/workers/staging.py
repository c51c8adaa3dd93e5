"""A copy of the decoders' frozen code to run from, so that nothing else in the study can take part."""

import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from harness import files
from harness.errors import HarnessError
from harness.registration.freeze import CODE, Frozen
from harness.registration.plan_decoders import DecoderSpec
from harness.workers.process import Code


def run_builds(specs: Iterable[DecoderSpec], root: Path) -> None:
    for command in dict.fromkeys(tuple(spec.build) for spec in specs if spec.build):
        try:
            subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, stdout=2, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            reason = error.strerror if isinstance(error, OSError) else f"exit status {error.returncode}"
            raise HarnessError(f"The build command `{shlex.join(command)}` failed: {reason}.") from None


def artifact_problems(specs: Iterable[DecoderSpec], root: Path) -> Iterator[str]:
    for artifact in dict.fromkeys(artifact for spec in specs for artifact in spec.artifacts):
        path = root / artifact.path
        found = files.file_sha256(path) if path.is_file() else None
        if found is None:
            yield f"the artifact {artifact.path} is missing"
        elif artifact.sha256 not in (None, found):
            yield f"the artifact {artifact.path}: expected {str(artifact.sha256)[:12]}, found {found[:12]}"


@contextmanager
def staged(sources: Mapping[str, bytes], paths: Iterable[str], specs: list[DecoderSpec], study: Path) -> Iterator[Code]:
    """`sources` and `paths` are relative to the study's root. Artifacts are linked from there."""
    with tempfile.TemporaryDirectory(prefix="qec-harness-") as folder:
        root = Path(folder).resolve()
        artifacts = {artifact.path for spec in specs for artifact in spec.artifacts}
        for path in sources.keys() | artifacts:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            if path in sources:
                (root / path).write_bytes(sources[path])
                (root / path).chmod(0o755)
            else:
                (root / path).symlink_to(study / path)
        run_builds(specs, root)
        yield Code(root, tuple(str(root / path) for path in paths))


@contextmanager
def frozen_code(frozen: Frozen, decoders: Iterable[str]) -> Iterator[Code]:
    """Only these decoders' builds are run, and only their artifacts linked."""
    specs, root = [frozen.plan.decoders[name] for name in decoders], frozen.registration.study.root
    sources, paths = frozen_sources(frozen), frozen.freeze.import_paths
    if not any(spec.own for spec in specs):  # any file but a preset's data could stand in for one of its libraries
        data = {PurePosixPath(path) for spec in specs for path in spec.files(list(frozen.plan.sets))}
        sources, paths = {path: content for path, content in sources.items() if PurePosixPath(path) in data}, []
        specs = [
            s.model_copy(update={"artifacts": [a for a in s.artifacts if PurePosixPath(a.path) in data]}) for s in specs
        ]
    with staged(sources, paths, specs, root) as code:
        yield code


def frozen_sources(frozen: Frozen) -> dict[str, bytes]:
    return {path: frozen.read(CODE + path) for path in frozen.freeze.code}
