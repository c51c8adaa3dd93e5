"""The audit's checks on what a study publishes in reports/. Each returns what it found, or raises."""

import json
import math
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from harness import files
from harness.errors import Mismatch, NotCheckable
from harness.registration import status
from harness.registration.freeze import Frozen
from harness.registration.study import Study
from harness.report import folder, html, markdown
from harness.report.tables import provenance
from harness.verdicts import roster
from harness.verdicts.results import Results


def report(frozen: Frozen, results: Results, *, figures: bool) -> str | None:
    """A PDF's bytes depend on too many libraries to be compared, and an SVG's on matplotlib."""
    registration = frozen.registration
    place = registration.report_folder
    present = {name: files.read_text(place / name) for name in folder.present(place) if not name.endswith(".pdf")}
    if not present:
        return None
    again = f"If the records are right, write it again with: qec-harness report {registration.name}"
    text = present.get("report.md", markdown.LAYOUT)
    if markdown.LAYOUT not in text and markdown.LAYOUT.rpartition("layout")[0] in text:
        raise NotCheckable(f"{place / 'report.md'} has another version's layout. {again}")
    drawings = [name for name in present if name.endswith(".svg")]
    signature = f"Matplotlib v{metadata.version('matplotlib')},"
    redraw = figures and all(signature in present[name] for name in drawings)
    claimed = _as_the_author_saw(frozen, results, next(iter(present.values())))
    expected = {name: data.decode() for name, data in folder.contents(claimed, ["svg"] * redraw).items()}
    for name, text in present.items():
        if redraw or name not in drawings:
            text = html.without_figures(text) if name == "report.html" and not redraw else text
            if difference := _difference(place / name, text, expected.get(name, "null")):
                raise Mismatch(
                    f"{registration.relative(place / name)} does not follow from the records: {difference}. {again}"
                )
    [row] = provenance.registrations([roster.Entry(registration.name, frozen.freeze, claimed)]).rows
    if listed := _index(registration.study).get(markdown.escape(registration.name)):
        for column, cell in row.items():
            found, cell = listed.get(column, ""), markdown.escape(cell)
            if found != cell and not (column == "marks" and found.endswith(cell)):  # later attempts add a mark
                raise Mismatch(f'reports/index.md, {column}: expected "{cell}", found "{found}". {again}')
    if status.rank(claimed.status) > status.rank(results.status):
        raise NotCheckable(
            f"The report's numbers follow from the records. Its status, {claimed.status}, rests on a witness that is "
            f"not trusted here, where it is {results.status}."
        )
    skipped = "were drawn by another matplotlib" if figures else "are compared with --full"
    return f"Its pages, tables and data follow from the records. The figures {'in SVG do too' if redraw else skipped}."


def _as_the_author_saw(frozen: Frozen, results: Results, text: str) -> Results:
    """An author may trust other roots than the auditor does, so that another witness sets the status."""
    if status.rank(results.status) >= status.rank("self-attested"):
        for witness in status.witnesses(frozen):
            if (reason := witness.reason(frozen)) in text:
                return results.model_copy(update={"status": witness.claims, "status_reason": reason})
    return results


def index(study: Study) -> str | None:
    """Nothing may be published without evidence, and no result may be left off the list."""
    entries, listed = roster.entries(study), _index(study)
    known = {markdown.escape(entry.name): entry for entry in entries}
    for name in listed.keys() - known.keys():
        raise Mismatch(f"reports/index.md lists {name}, which was never frozen.")
    for path in sorted((study.root / "reports").glob("*/*")):
        standing = any(entry.name == path.parent.name and not entry.abandoned for entry in entries)
        if path.name in ("results.json", "report.md", "report.html") and not standing:
            raise NotCheckable(
                f"reports/{path.parent.name}/ has no registration behind it. Restore that, or delete the report."
            )
    again = "Write it again by running qec-harness report on any registration."
    if not listed:
        _other_indices(study, [], again)
        return None
    for name, entry in known.items():
        row = listed.get(name, {})
        if entry.abandoned and row.get("status") != "abandoned":
            raise NotCheckable(f"reports/index.md does not list {name} as abandoned. {again}")
        verdicts = [f"{c.name}: {c.verdict}" for c in (entry.results.claims if entry.results else ())]
        for claim in (
            set(row.get("claims", "").split("; ")) - set(map(markdown.escape, verdicts)) if entry.results else ()
        ):
            if claim.endswith(("holds", "fails")):
                raise Mismatch(f'reports/index.md says "{claim}" of {name}, which does not follow from its records.')
        unreported = not (
            study.root / "reports" / entry.name / "results.json"
        ).exists()  # else its own audit checked this row
        if entry.results and unreported and row.get("status", entry.results.status) != entry.results.status:
            raise NotCheckable(f"reports/index.md lists {name} as {row['status']}, not {entry.results.status}. {again}")
        decided = any(not verdict.endswith("not established") for verdict in verdicts)
        if decided and row.get("claims") != markdown.escape("; ".join(verdicts)):
            raise NotCheckable(f"reports/index.md does not list the verdicts of {name}. {again}")
    _other_indices(study, [entry for name, entry in known.items() if name in listed], again)
    return f"It lists {len(listed)} of {len(entries)} freezes, and every verdict."


def _other_indices(study: Study, listed: list[roster.Entry], again: str) -> None:
    """The index in the other formats, for the registrations that it had when it was written."""
    for name, text in folder.index(listed).items():
        path = study.root / "reports" / name
        if name != "index.md" and path.exists() and (difference := _difference(path, files.read_text(path), text)):
            raise NotCheckable(f"reports/{name} does not follow from the records: {difference}. {again}")


def _index(study: Study) -> dict[str, dict[str, str]]:
    """The rows of reports/index.md, by registration."""
    path = study.root / "reports" / "index.md"
    lines = files.read_text(path).splitlines() if path.exists() else []
    rows = [line[2:-2].split(" | ") for line in lines if line.startswith("|") and not line.startswith("|--")]
    if len({row[0] for row in rows}) < len(rows):
        raise Mismatch("reports/index.md lists a registration twice.")
    return {row[0]: dict(zip(rows[0], row, strict=False)) for row in rows[1:]}


def _difference(path: Path, found: str, expected: str) -> str | None:
    if path.suffix == ".json":
        try:
            return next(_differences(json.loads(found), json.loads(expected), ""), None)
        except ValueError:
            return "it is not JSON"
    lines = zip([*found.splitlines(), "its end"], [*expected.splitlines(), "its end"], strict=False)
    return next((f'expected "{b[:300]}", found "{a[:300]}"' for a, b in lines if a != b), None)


def _differences(found: Any, expected: Any, key: str) -> Iterator[str]:
    """The last digits of a float may differ between machines."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for name in expected | found:
            yield from _differences(found.get(name), expected.get(name), f"{key}.{name}".lstrip("."))
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for i, pair in enumerate(zip(found, expected, strict=True)):
            yield from _differences(*pair, f"{key}[{i}]")
    elif isinstance(found, float) and isinstance(expected, float) and math.isclose(found, expected, rel_tol=1e-8):
        return
    elif found != expected:
        yield f"at {key}, expected {str(expected)[:80]}, found {str(found)[:80]}"
