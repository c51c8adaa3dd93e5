"""Long lists of numbers in records, as compressed bytes in base64."""

import base64
import zlib
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

_MOST_BYTES = 2**31


def encode(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def decode(text: str, most: int = _MOST_BYTES) -> bytes:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), most)
    except zlib.error as error:
        raise ValueError(str(error)) from None


def _from_flags(value: object) -> object:
    if not isinstance(value, str):
        return value
    return np.flatnonzero(np.unpackbits(np.frombuffer(decode(value), np.uint8), bitorder="little")).tolist()


def _to_flags(shots: list[int]) -> str:
    return encode(np.packbits(np.bincount(np.array(shots, int)), bitorder="little").tobytes())


def _from_singles(value: object) -> object:
    return np.frombuffer(decode(value), "<f4").tolist() if isinstance(value, str) else value


Flags = Annotated[list[int], BeforeValidator(_from_flags), PlainSerializer(_to_flags, str, "json")]
"""Ascending shots, stored as a bit for each shot."""

Singles = Annotated[
    list[float],
    BeforeValidator(_from_singles),
    PlainSerializer(lambda values: encode(np.array(values, "<f4").tobytes()), str, "json"),
]
"""Stored as little-endian 32-bit floats."""
