"""The counts in sinter's CSV, for `sinter plot` and `sinter combine`."""

import csv
import io
import json
from pathlib import Path

from harness import files
from harness.errors import HarnessError
from harness.report.spreadsheet import inert
from harness.verdicts.results import Results

_COLUMNS = ["shots", "errors", "discards", "seconds", "decoder", "strong_id", "json_metadata", "custom_counts"]


def export(results: Results) -> str:
    """The accuracy read is not timed, so `seconds` is 0. Only rows of the very same shots and settings share an id."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    origin = results.provenance.freeze_sha256 if results.provenance else [results.name, results.status_reason]
    for set_name, shots in results.sets.items():
        known = {
            "set": set_name if results.provenance else results.name,
            "d": shots.distance,
            "p": shots.p,
            "r": shots.rounds,
            "status": results.status,
        }
        metadata = json.dumps({key: value for key, value in known.items() if value is not None}, separators=(",", ":"))
        for name, found in shots.decoders.items():
            identity = files.sha256(repr([origin, set_name, name, results.decoders[name]]).encode())
            counts = json.dumps({"gave_up": found.gave_up}) if found.gave_up else ""
            writer.writerow(
                [
                    found.shots + found.discarded,
                    found.failures,
                    found.discarded,
                    0,
                    inert(name),
                    identity,
                    metadata,
                    counts,
                ]
            )
    return text.getvalue()


def earlier_rows(path: Path) -> list[str]:
    """Those of a file that is to be added to."""
    lines = files.read_text(path).splitlines() if path.is_file() else []
    if lines and lines[0].replace(" ", "") != ",".join(_COLUMNS):
        raise HarnessError(f"{path} exists, and is not sinter's CSV. Name another file.")
    return lines[1:]


def add(path: Path, results: Results) -> None:
    """A row of the same shots and settings gives way, since sinter would add the two up."""
    header, *rows = export(results).splitlines()
    ids = [row[_COLUMNS.index("strong_id")] for row in csv.reader(rows)]
    kept = [row for row in earlier_rows(path) if not any(identity in row for identity in ids)]
    with files.output(path) as file:
        file.write("".join(f"{line}\n" for line in [header, *kept, *rows]).encode())
