"""`report` and `run`."""

from pathlib import Path

from harness import files
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.registration import freeze, settings
from harness.registration.plan import Ranking
from harness.registration.study import Study
from harness.report import folder
from harness.verdicts import analysis, ranking, roster
from harness.verdicts.results import Results
from harness.workflow import measure


def report(name: str, *, root: Path | str = ".") -> Results:
    """Judge a registration's claims, and write reports/NAME/ and the study's index."""
    registration = Study.find(root).registration(name)
    results = analysis.of_registration(freeze.require(registration))
    contents, place = folder.contents(results), registration.report_folder
    for path, data in contents.items():
        files.write(place / path, data, durable=False)
    for stale in set(folder.present(place)) - contents.keys():
        (place / stale).unlink()
    for path, text in folder.index(roster.entries(registration.study, known=results)).items():
        files.write(place.parent / path, text, durable=False)
    return results


def run(
    name: str,
    *,
    root: Path | str = ".",
    workers: int | None = None,
    host: str | None = None,
    cluster: str | None = None,
    timeout: float | None = None,
    progress: Progress = SILENT,
) -> Results:
    """`accuracy`, `timing` and `report` in turn. Whatever is already on file is not measured again."""
    measure.accuracy(name, root=root, workers=workers, host=host, cluster=cluster, timeout=timeout, progress=progress)
    measure.timing(name, root=root, host=host, again=False, progress=progress)
    return report(name, root=root)


def rank(
    name: str, *, root: Path | str = ".", failure_rate: float = 0, time: float = 0, memory: float = 0, qubits: float = 0
) -> Results:
    """A registration's results, ranked by these weights in place of its plan's. Nothing is written."""
    given = {"failure_rate": failure_rate, "time": time, "memory": memory, "qubits": qubits}
    weights = settings.validate(Ranking, given, "rank")
    results = analysis.of_registration(freeze.require(Study.find(root).registration(name)))
    if (time or memory) and not results.times:
        raise HarnessError(f"{results.name} has no times, so time and memory can have no weight.")
    return results.model_copy(update={"weights": weights, "ranking": ranking.rank(results, weights)})
