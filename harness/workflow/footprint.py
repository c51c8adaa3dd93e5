"""Which files and libraries one of a study's own decoders depends on, and whether all can be frozen."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import harness
from harness.accuracy.trial import Used
from harness.errors import HarnessError
from harness.registration.plan_decoders import DecoderSpec

_SYSTEM = ("/dev", "/etc", "/lib", "/proc", "/sys", "/usr", "/Library", "/System", "/private/etc")


@dataclass(frozen=True)
class Footprint:
    libraries: set[str]
    sources: set[Path]
    import_paths: list[str]


@functools.cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _pythons_own(path: Path) -> bool:
    homes = [Path(sys.base_prefix) / "lib", Path(sys.base_prefix) / "lib64", Path(harness.__file__).parent]
    return any(path.is_relative_to(home.resolve()) for home in homes)


def of(name: str, spec: DecoderSpec, used: Used, root: Path) -> Footprint:
    libraries, own = set(), set()
    for module, file in used.modules.items():
        path = Path(file).resolve()
        if _installed(path):
            libraries |= {library.lower() for library in _distributions().get(module.partition(".")[0], ())}
        elif not Path(file).is_absolute() or not path.is_file() or _pythons_own(path):
            continue
        elif path.is_relative_to(root):
            own.add(path)
        else:
            raise HarnessError(
                f'Decoder "{name}" imports {path}, which is neither in the study nor an installed release, '
                "so it cannot be frozen. Move it into the study, or install it without --editable."
            )
    sources = {path for path in own if path.suffix == ".py" or not spec.build}
    sources |= {path for pattern in spec.sources for path in _matching(name, pattern, root)}
    covered = {path.resolve() for path in [*sources, *(root / artifact.path for artifact in spec.artifacts)]}
    for path in data_files(used, root):
        if path.resolve() not in covered and not (spec.build and path.is_relative_to(root)):
            move = "" if path.is_relative_to(root) else "Move or link it into the study. "
            raise HarnessError(
                f'Decoder "{name}" reads {path}, which would not be frozen. {move}'
                "List it under the decoder's sources, or if it is large, under its artifacts."
            )
    folders = [Path(path).resolve() for path in used.import_path]
    folders = [f for f in folders if f.is_relative_to(root) and any(file.is_relative_to(f) for file in own)]
    return Footprint(libraries, sources, [folder.relative_to(root).as_posix() for folder in folders])


def data_files(used: Used, root: Path) -> list[Path]:
    """What it read, apart from Python, its libraries, the system's files, and settings in hidden folders."""

    def incidental(path: Path) -> bool:
        real = path.resolve()
        if _installed(real) or _pythons_own(real) or "__pycache__" in path.parts or path.parent.suffix == ".egg-info":
            return True
        system = any(map(path.is_relative_to, [*_SYSTEM, sys.prefix])) or any(
            p.startswith(".") and p != ".." for p in path.parts
        )
        return system and not path.is_relative_to(root)

    return sorted(path for path in used.read if not incidental(path))


def _matching(decoder: str, pattern: str, root: Path) -> list[Path]:
    found = [path for path in root.glob(pattern + "/*" * pattern.endswith("**")) if path.is_file()]
    skipped = ("registrations", "reports", ".git")
    found = [p for p in found if p.relative_to(root).parts[0] not in skipped and "__pycache__" not in p.parts]
    if not found:
        raise HarnessError(
            f'decoders.{decoder}.sources: "{pattern}" matches no file in {root}, outside registrations/.'
        )
    return found
