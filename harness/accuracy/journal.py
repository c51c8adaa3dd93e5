"""The chunks that a read has finished so far, kept so that an interrupted read can go on."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness import files
from harness.errors import Mismatch
from harness.records import base
from harness.records.outcomes import ChunkEntry, ChunkResult, ManifestHeader, OutcomesHeader
from harness.registration.freeze import Frozen


class Journal:
    """A line per chunk, in order. Its name ties it to one freeze, set and choice of decoders."""

    def __init__(self, frozen: Frozen, set_name: str, decoders: list[str]) -> None:
        self._frozen, self._set, self.decoders = frozen, set_name, decoders
        key = files.sha256(" ".join([frozen.sha256, *decoders]).encode())[:12]
        self._path: Path = frozen.registration.folder / f"{set_name}.{key}.partial"

    @classmethod
    def towards(cls, frozen: Frozen, set_name: str, waiting: list[str], runnable: list[str]) -> "Journal":
        """A read that stopped between two of its outcome files has more decoders in its journal than still wait."""
        for path, names in _journals(frozen, set_name):
            if set(names) <= set(runnable) and (
                _unrecorded(frozen, set_name, names) == waiting
                and (found := cls(frozen, set_name, names))._path == path
            ):
                return found
        return cls(frozen, set_name, waiting)

    def replay(self) -> Iterator[ChunkResult]:
        """The whole lines. Whatever a crash left after them is cut off."""
        self._path.touch()
        with self._path.open("r+b") as file:
            end = 0
            for index, line in enumerate(file):
                if (result := _whole(line)) is None or result.chunk.index != index:
                    break
                end += len(line)
                yield result
            file.truncate(end)

    def extend(self, results: Iterator[ChunkResult]) -> Iterator[ChunkResult]:
        """Pass each result on once it is written."""
        with self._path.open("ab") as file:
            for result in results:
                file.write(base.line(result))
                file.flush()
                yield result

    def finish(self) -> None:
        """Write the manifest, and then each decoder's outcomes."""
        registration, freeze = self._frozen.registration, self._frozen.sha256
        manifest, header = registration.manifest_file(self._set), ManifestHeader(freeze=freeze, set=self._set)
        listed = base.read_sealed(manifest, header, ChunkEntry) if manifest.exists() else None
        with contextlib.ExitStack() as stack:  # the last file that is opened is the first to be in place
            writers = {
                name: stack.enter_context(
                    base.sealing(
                        registration.outcomes_file(self._set, name),
                        OutcomesHeader(freeze=freeze, set=self._set, decoder=name),
                    )
                )
                for name in _unrecorded(self._frozen, self._set, self.decoders)
            }
            note = stack.enter_context(base.sealing(manifest, header)) if listed is None else None
            for result in self.replay():
                if note:
                    note(result.chunk)
                elif listed and not result.chunk.matches(entry := next(listed)):
                    raise Mismatch(
                        f"Chunk {entry.index} of {self._set} differs from {manifest}: expected {entry.sha256[:12]}, "
                        f"drew {result.chunk.sha256[:12]} here. The decoders would not have read the same shots."
                    )
                for name in writers.keys() & result.outcomes.keys():
                    writers[name](result.outcomes[name])


def tidy(frozen: Frozen) -> None:
    """Remove the journals that have served, and the drafts of files that a crash left."""
    for set_name in frozen.plan.sets:
        for path, names in _journals(frozen, set_name):
            if not _unrecorded(frozen, set_name, names):
                path.unlink()
    for folder in ("manifests", "outcomes"):
        for draft in (frozen.registration.folder / folder).rglob(".*.partial"):
            draft.unlink()


def _whole(line: bytes) -> ChunkResult | None:
    try:
        return base.parse(ChunkResult, line, "") if line.endswith(b"\n") else None
    except Mismatch:
        return None


def _journals(frozen: Frozen, set_name: str) -> Iterator[tuple[Path, list[str]]]:
    """Each of a set's journals, with the decoders in its first line."""
    for path in sorted(frozen.registration.folder.glob(f"{set_name}.{'[0-9a-f]' * 12}.partial")):
        with path.open("rb") as file:
            first = _whole(file.readline())
        yield path, list(first.outcomes) if first else []


def _unrecorded(frozen: Frozen, set_name: str, decoders: list[str]) -> list[str]:
    return [name for name in decoders if not frozen.registration.outcomes_file(set_name, name).exists()]
