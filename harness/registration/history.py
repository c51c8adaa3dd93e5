"""Records are written once. Git's history shows whether any was changed or dropped after its commit."""

from pathlib import Path

from harness.errors import Mismatch
from harness.registration.freeze import Frozen
from harness.registration.git import Git

_SUFFIXES = (".json", ".jsonl", ".tsr")


def uncommitted(frozen: Frozen) -> list[Path]:
    """The records that no commit holds yet. Raises if a committed one is not as it was first committed."""
    registration, root = frozen.registration, frozen.registration.study.root
    folders = [registration.folder / part for part in ("witnesses", "manifests", "outcomes")] + [
        registration.timing_folder
    ]
    found = [registration.beacon_file, *(path for folder in folders for path in sorted(folder.rglob("*")))]
    present = [path for path in found if path.suffix in _SUFFIXES and path.is_file()]
    git = Git(root)
    blobs = dict(zip(present, git.blob_names(present), strict=True))
    committed = set()
    for change in git.changes(*map(registration.relative, [registration.beacon_file, *folders]), after=frozen.commit):
        path = root / change.path
        if change.status != "D" and path.suffix in _SUFFIXES and path not in committed:
            committed.add(path)
            if blobs.get(path) != change.blob:
                raise Mismatch(
                    f"{change.path} was committed in {change.commit[:12]} and has been "
                    f"{'changed' if path in blobs else 'deleted'} since: expected the blob {change.blob[:12]}, found "
                    f"{blobs.get(path, 'no file')[:12]}. Restore it with: git checkout "
                    f"{change.commit[:12]} -- {change.path}"
                )
    return [path for path in present if path not in committed]
