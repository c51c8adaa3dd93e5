"""A timing run on disk: a header, a file for each heat as it ends, and a seal once all have."""

from dataclasses import dataclass
from pathlib import Path

from harness import files
from harness.errors import Mismatch
from harness.records import base
from harness.records.timing import Heat, RunHeader, RunSeal
from harness.registration.freeze import Frozen


@dataclass
class Run:
    header: RunHeader
    heats: list[Heat]
    complete: bool
    folder: Path | None = None

    def store(self) -> None:
        """Write whatever is not on disk yet."""
        if self.folder is None:
            return
        paths = [self.folder / name for name in _names(len(self.heats))]
        for path, record in zip(paths, [self.header, *self.heats], strict=True):
            if not path.exists():
                base.write(path, record, indent=None)
        if self.complete:
            base.write(self.folder / "complete.json", RunSeal(files={p.name: files.file_sha256(p) for p in paths}))


def _names(heats: int) -> list[str]:
    return ["run.json", *(f"heat-{number:04}.json" for number in range(1, heats + 1))]


def folder_of(frozen: Frozen, header: RunHeader) -> Path:
    """Runs of different decoders have different folders, even if they were made in different clones."""
    everyone = [name for name in frozen.plan.decoders if header.host in frozen.plan.hosts_of(name)]
    part = "" if header.decoders == everyone else "-" + files.sha256(" ".join(header.decoders).encode())[:8]
    return frozen.registration.timing_folder / header.host / f"run-{header.number}{part}"


def load_all(frozen: Frozen) -> list[Run]:
    """Every run of a registration, in the order in which each host made them."""
    folders = {path.parent for path in frozen.registration.timing_folder.glob("*/run-*/*.json")}
    runs = sorted((_load(frozen, folder) for folder in sorted(folders)), key=lambda r: (r.header.host, r.header.number))
    present = {(run.header.host, run.header.number) for run in runs}
    for host, number in sorted(present):
        if number > 1 and (host, number - 1) not in present:
            raise Mismatch(f"Timing run {number - 1} on {host} is missing, though run {number} is there.")
    return runs


def _load(frozen: Frozen, folder: Path) -> Run:
    header = base.read(RunHeader, folder / "run.json")
    if header.freeze != frozen.sha256 or folder != folder_of(frozen, header):
        raise Mismatch(f"{folder} holds run {header.number} on {header.host} of the freeze {header.freeze[:12]}.")
    present = {path.name for path in folder.glob("*.json")} - {"complete.json"}
    if complete := (folder / "complete.json").exists():
        sealed = base.read(RunSeal, folder / "complete.json").files
        for name in sorted(present | sealed.keys()):
            found = files.file_sha256(folder / name) if name in present else "no file"
            if found != (expected := sealed.get(name, "no file")):
                raise Mismatch(
                    f"{folder / name} differs from its run's seal: expected {expected[:12]}, found {found[:12]}."
                )
    return Run(header, [base.read(Heat, folder / name) for name in _names(len(present) - 1)[1:]], complete, folder)
