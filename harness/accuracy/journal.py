"""The chunks that a read has finished so far, kept so that an interrupted read can go on."""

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
        self._frozen, self._set, self._decoders = frozen, set_name, decoders
        key = files.sha256(" ".join([frozen.sha256, *decoders]).encode())[:12]
        self._path: Path = frozen.registration.folder / f"{set_name}.{key}.partial"

    def replay(self) -> Iterator[ChunkResult]:
        """The whole lines. Whatever a crash left after them is cut off."""
        self._path.touch()
        with self._path.open("r+b") as file:
            end = 0
            for index, line in enumerate(file):
                try:
                    result = base.parse(ChunkResult, line, self._path)
                except Mismatch:
                    break
                if not line.endswith(b"\n") or result.chunk.index != index:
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
        """Write the manifest and each decoder's outcomes, then remove the journal."""
        registration, freeze = self._frozen.registration, self._frozen.sha256
        manifest, header = registration.manifest_file(self._set), ManifestHeader(freeze=freeze, set=self._set)
        if manifest.exists():
            self._check_against(manifest, header)
        else:
            base.write_sealed(manifest, header, (result.chunk for result in self.replay()))
        for name in self._decoders:
            rows = (result.outcomes[name] for result in self.replay() if name in result.outcomes)
            path = registration.outcomes_file(self._set, name)
            base.write_sealed(path, OutcomesHeader(freeze=freeze, set=self._set, decoder=name), rows)
        for stale in registration.folder.glob(f"{self._set}.{'[0-9a-f]' * 12}.partial"):
            if stale == self._path or all(
                registration.outcomes_file(self._set, name).exists() for name in self._frozen.plan.decoders
            ):
                stale.unlink()

    def _check_against(self, manifest: Path, header: ManifestHeader) -> None:
        for listed, result in zip(base.read_sealed(manifest, header, ChunkEntry), self.replay(), strict=False):
            if listed != result.chunk:
                raise Mismatch(
                    f"Chunk {listed.index} of {self._set} differs from {manifest}: expected {listed.sha256[:12]}, "
                    f"drew {result.chunk.sha256[:12]} here. The decoders would not have read the same shots."
                )
