"""`report` and `run`."""

from pathlib import Path

from harness import files
from harness.progress import SILENT, Progress
from harness.registration import freeze
from harness.registration.study import Study
from harness.report import folder, markdown, tables
from harness.verdicts import analysis, roster
from harness.verdicts.results import Results
from harness.workflow import measure


def report(name: str, *, root: Path | str = ".") -> Results:
    """Judge a registration's claims, and write reports/NAME/ and the study's reports/index.md."""
    registration = Study.find(root).registration(name)
    results = analysis.of_registration(freeze.require(registration))
    for file, text in folder.contents(results).items():
        files.write(registration.report_folder / file, text)
    listing = tables.registrations(roster.entries(registration.study))
    files.write(registration.report_folder.parent / "index.md", "\n".join(markdown.table(listing, level=1)))
    return results


def run(
    name: str,
    *,
    root: Path | str = ".",
    workers: int | None = None,
    host: str | None = None,
    progress: Progress = SILENT,
) -> Results:
    """`accuracy`, `timing` and `report` in turn. Whatever is already on file is not measured again."""
    measure.accuracy(name, root=root, workers=workers, host=host, progress=progress)
    measure.timing(name, root=root, host=host, again=False, progress=progress)
    return report(name, root=root)
