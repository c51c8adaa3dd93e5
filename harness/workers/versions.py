"""Whether this machine has the libraries that another one had."""

import functools
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

from harness import files


def differences(expected: Mapping[str, str]) -> Iterator[str]:
    for library, version in sorted(expected.items()):
        try:
            found = metadata.version(library)
        except metadata.PackageNotFoundError:
            found = "not installed"
        if found != version:
            yield f"{library}: frozen at {version}, here {found}"


def installed_as(library: str) -> str:
    """Libraries for a GPU come under several names, such as onnxruntime-gpu and tensorrt-cu12."""
    for name in [library, *(f"{library}-{variant}" for variant in ("gpu", "cu13", "cu12"))]:
        if any(metadata.distributions(name=name)):
            return name
    return library


@functools.cache
def own_code() -> str:
    """A hash of the harness's source, which tells apart two installations with one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return files.sha256("".join(map(files.text_sha256, sources)).encode())
