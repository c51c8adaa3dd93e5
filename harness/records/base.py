"""Reading and writing records: whole JSON documents, and sealed files with a JSON object per line."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from harness import files
from harness.errors import Mismatch, NotCheckable


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


R = TypeVar("R", bound=Record)


class Seal(Record):
    """The last line of a sealed file, with the hash of all the lines before it."""

    sha256: str


def parse(kind: type[R], data: bytes, where: object) -> R:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["loc"] != ("format",))
        if first["loc"] == ("format",) and str(first["input"]).startswith("qec-harness/"):
            raise NotCheckable(
                f'{where} has the format "{first["input"]}", which this version cannot read. Upgrade qec-harness.'
            ) from None
        place = ".".join(map(str, first["loc"])) or "the file"
        raise Mismatch(f"{where} is damaged ({place}: {first['msg']}). Restore it from git.") from None


def read(kind: type[R], path: Path) -> R:
    if not path.is_file():
        raise Mismatch(f"{path} is missing. Restore it from git.")
    return parse(kind, path.read_bytes(), path)


def write(path: Path, record: Record, *, indent: int | None = 1) -> None:
    files.write(path, record.model_dump_json(indent=indent) + "\n")


def line(record: Record) -> bytes:
    return record.model_dump_json(exclude_none=True).encode() + b"\n"


@contextmanager
def sealing(path: Path, header: Record) -> Iterator[Callable[[Record], None]]:
    """Gives a function that adds a row. The file is in place only once it is sealed."""
    digest = hashlib.sha256()
    with files.replacing(path) as file:

        def add(row: Record) -> None:
            digest.update(data := line(row))
            file.write(data)

        add(header)
        yield add
        file.write(line(Seal(sha256=digest.hexdigest())))


def read_sealed(path: Path, header: Record, kind: type[R]) -> Iterator[R]:
    """The rows of a sealed file that must start with `header`. The seal is checked after the last."""
    with path.open("rb") as file:
        first = file.readline()
        expect_equal(parse(type(header), first, path), header, path)
        digest, previous = hashlib.sha256(first), file.readline()
        for number, data in enumerate(file, start=2):
            digest.update(previous)
            yield parse(kind, previous, f"{path}, line {number},")
            previous = data
    if (sealed := parse(Seal, previous, f"The last line of {path}").sha256) != digest.hexdigest():
        raise Mismatch(
            f"{path} was edited after it was written: expected the hash {sealed[:12]}, "
            f"found {digest.hexdigest()[:12]}. Restore it from git."
        )


def expect_equal(found: Record, expected: Record, where: object) -> None:
    for key, value in expected:
        if getattr(found, key) != value:
            raise Mismatch(f"{where} does not fit the freeze: expected {key} {value}, found {getattr(found, key)}.")
