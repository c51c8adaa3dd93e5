"""The counts in sinter's CSV, for `sinter plot` and `sinter combine`."""

import csv
import io
import json

from harness import files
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
        known = {"set": set_name, "d": shots.distance, "p": shots.p, "r": shots.rounds, "status": results.status}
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
