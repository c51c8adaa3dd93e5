"""Reading users' files, and writing ours so that a crash leaves the old content or the new."""

import codecs
import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from harness.errors import HarnessError


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_sha256(path: Path) -> str:
    """A hash that line ends and a byte-order mark do not change."""
    return sha256(read_bytes(path).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n"))


def study_root(start: Path) -> Path | None:
    return next(
        (folder for folder in [start.resolve(), *start.resolve().parents] if (folder / "registrations").is_dir()), None
    )


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise HarnessError(f"{path}: cannot read it ({error.strerror}).") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise HarnessError(f"{path}: cannot read it ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise HarnessError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole, and if `durable`, on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def output(path: Path) -> AbstractContextManager[BinaryIO]:
    """A file that the user named. A pipe or a device such as /dev/null must be written to, not replaced."""
    return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())


def write(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. The kernel drops the lock however this process ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HarnessError(f"Another run is working on {folder}. Wait for it, or stop it.") from None
        yield
    finally:
        os.close(descriptor)
