"""Settings that users write in TOML, and errors that name the file, the key and the nearest spelling."""

import re
import tomllib
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from harness import files
from harness.errors import HarnessError, suggest


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )


def whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(whole)]
Share = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[float, Field(ge=1e-50, le=0.5)]
Positive = Annotated[float, Field(gt=0)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])]

S = TypeVar("S", bound=BaseModel)
Key = Sequence[str | int]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise HarnessError(f"{path}: this is not valid TOML. {error}.") from None


def merged(base: Any, over: Any) -> Any:
    """One table laid over another, key by key."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


def validate(kind: type[S], data: object, where: object) -> S:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        found = error.errors()
        # A misspelt key is also a missing one. Once is enough.
        misspelt = {e["loc"][:-1] for e in found if e["type"] == "extra_forbidden"}
        found = [e for e in found if e["type"] != "missing" or e["loc"][:-1] not in misspelt]
        raise complaint(where, [(e["loc"], _explain(kind, e)) for e in found]) from None


def complaint(where: object, problems: Sequence[tuple[Key, str]]) -> HarnessError:
    def spelt(key: Key) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key if part != "[key]").lstrip(
            "."
        )

    return HarnessError("\n".join(f"{where}: {spelt(key)}: {problem}" for key, problem in problems))


def _explain(kind: type[BaseModel], error: ErrorDetails) -> str:
    *parents, last = error["loc"] or ("",)
    if error["type"] == "extra_forbidden":
        return f"unknown key. {suggest(last, _table_at(kind, parents).model_fields)}"
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{error['input']!r} is not a valid value. {suggest(error['input'], choices)}"
    if error["type"] == "missing":
        return "this key is required."
    message = "it should be a table" if error["type"] in ("model_type", "dict_type") else error["msg"]
    return f"{message.replace('Input', 'it')}, but it is {error['input']!r}."


def _table_at(kind: Any, key: Key) -> Any:
    """The model of the table at `key`."""
    for part in key:
        collection = typing.get_origin(kind) in (list, dict)
        kind = typing.get_args(kind)[-1] if collection else kind.model_fields[part].annotation
        if type(None) in typing.get_args(kind):
            kind = typing.get_args(kind)[0]
    return kind
