"""Shots and predictions that were made elsewhere, in Stim's result formats."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import stim
from numpy.typing import NDArray

from harness import files
from harness.errors import HarnessError

Bits = NDArray[np.uint8]
Format = Literal["01", "b8", "r8", "ptb64", "hits", "dets"]
FORMATS: tuple[Format, ...] = get_args(Format)
MAX_BYTES = 2**30
"""Of a file, and of its shots once they are bit-packed."""
_ADVICE = "stim convert, or stim.write_shot_data_file from an array, writes such a file."
_TEXT = ("01", "hits", "dets")


@dataclass(frozen=True, eq=False)
class Recorded:
    detectors: Bits
    observables: Bits
    predictions: dict[str, Bits] = field(default_factory=dict)


def format_of(path: Path | str) -> Format | None:
    return next((name for name in FORMATS if Path(path).suffix.lower() == f".{name}"), None)


def read(path: Path, detectors: int, observables: int, named: Format | None = None) -> Bits:
    """Packed rows of so many detectors, then so many observables. The format is the file's suffix, or else `named`."""
    kind, bits = format_of(path) or named, detectors + observables
    if kind is None:
        raise HarnessError(f"{path}: end its name with its format ({', '.join(FORMATS)}), or give the format.")
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise HarnessError(f"{path}: it has {path.stat().st_size:,} bytes, and the limit is {MAX_BYTES:,}.")
    if kind in _TEXT:
        lines = [line.strip() for line in files.read_text(path).splitlines()]
        data = "".join(f"{line}\n" for line in lines if line or kind == "hits").encode()  # there, a shot with no event
    else:
        data = files.read_bytes(path)
    if (size := _packed_bytes(data, kind, bits)) > MAX_BYTES:
        raise HarnessError(f"{path}: its shots would take about {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    expected = " and ".join(
        f"{n:,} {what}" for n, what in ((detectors, "detectors"), (observables, "observables")) if n
    )
    padded = kind == "b8" and bits % 8 and len(data) % (bits // 8 + 1) == 0
    if padded and (np.frombuffer(data, np.uint8)[bits // 8 :: bits // 8 + 1] >> bits % 8).any():
        raise HarnessError(
            f"{path}: it sets bits past the {expected} of a shot. Check the circuit, and that it is little-endian."
        )
    with tempfile.NamedTemporaryFile(prefix="qec-harness-") as clean:
        clean.write(data)
        clean.flush()
        try:
            rows: Bits = stim.read_shot_data_file(
                path=clean.name, format=kind, bit_packed=True, num_detectors=detectors, num_observables=observables
            )
        except (ValueError, IndexError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:200]
            raise HarnessError(f"{path}: this is not {kind} data with {expected} a shot. {reason} {_ADVICE}") from None
    if not len(rows):
        raise HarnessError(f"{path}: it holds no shots.")
    return np.ascontiguousarray(rows)


def _packed_bytes(data: bytes, kind: Format, bits: int) -> int:
    if kind == "r8":  # each byte counts a run of zeros
        return (int(np.frombuffer(data, np.uint8).sum(dtype=np.int64)) + len(data)) // 8
    return data.count(b"\n") * bits // 8 if kind in _TEXT else len(data)


def load(
    detectors: Path,
    observables: Path | None,
    predictions: dict[str, Path],
    sizes: tuple[int, int],
    named: Format | None,
) -> Recorded:
    """Without a file of their own, the observables follow each shot's detectors."""
    if observables is None:
        if (format_of(detectors) or named) in ("b8", "ptb64", "hits"):
            raise HarnessError(
                f"{detectors}: name the file of observables too. If they are in this one, split "
                "them off with stim convert --obs_out."
            )
        bits = np.unpackbits(read(detectors, *sizes, named), axis=1, count=sum(sizes), bitorder="little")
        events, truth = (np.packbits(part, axis=1, bitorder="little") for part in np.split(bits, [sizes[0]], axis=1))
        if not truth.any():
            raise HarnessError(
                f"{detectors}: no observable ever flips in it, so it seems to hold none. Name their file too."
            )
    else:
        events, truth = read(detectors, sizes[0], 0, named), read(observables, 0, sizes[1], named)
    answers = {name: read(path, 0, sizes[1], named) for name, path in predictions.items()}
    for path, rows in [(observables, truth), *((predictions[name], rows) for name, rows in answers.items())]:
        if len(rows) != len(events):
            raise HarnessError(
                f"{path} has {len(rows):,} shots, and {detectors} has {len(events):,} of {sizes[0]:,} detectors."
            )
    return Recorded(events, truth, answers)


def format_to_write(path: Path) -> Format:
    """ptb64 holds only multiples of 64 shots."""
    if (kind := format_of(path)) is None or kind == "ptb64":
        raise HarnessError(f"{path}: end its name with its format: {', '.join(f for f in FORMATS if f != 'ptb64')}.")
    return kind


def encoded(rows: Bits, kind: Format, detectors: int, observables: int) -> bytes:
    if kind == "b8":
        return rows.tobytes()
    with tempfile.NamedTemporaryFile(prefix="qec-harness-") as draft:
        stim.write_shot_data_file(
            data=rows, path=draft.name, format=kind, num_detectors=detectors, num_observables=observables
        )
        return draft.read()
