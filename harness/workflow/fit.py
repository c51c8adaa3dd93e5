"""`fit`: this machine's factor to a reference CPU."""

from pathlib import Path

from harness.errors import HarnessError, Mismatch
from harness.progress import SILENT, Progress
from harness.records import base
from harness.records.timing import Fit, Reference
from harness.registration.study import Study
from harness.timing import fit as fitting
from harness.timing import host
from harness.verdicts.results import FitResult
from harness.verdicts.times import fit_result


def _path(study: Study, basis: str) -> Path:
    return study.root / "timing" / "_hosts" / host.machine().fingerprint / f"{basis}.json"


def fit(basis: str = "grace", *, root: Path | str = ".", progress: Progress = SILENT) -> FitResult:
    """Time a reference CPU's published points here, and store the fit for this machine's timing runs."""
    study = Study.find(root)
    reference = fitting.load_reference(basis, study.root)
    if _path(study, basis).exists():
        progress.say(f"This machine already has its fit. To make another, delete {_path(study, basis)}.")
        measured = stored(study, basis, reference)
    else:
        measured = fitting.measure(reference, progress)
    try:
        conversion = fitting.convert(reference, fitting.times(measured))
    except Mismatch as error:
        raise HarnessError(str(error)) from None
    base.write(_path(study, basis), measured, indent=None)
    return fit_result(reference.title, conversion)


def stored(study: Study, basis: str, reference: Reference) -> Fit:
    """This machine's fit. Another machine's never applies, wherever its file is put."""
    path, machine = _path(study, basis), host.machine()
    if not path.exists():
        raise HarnessError(
            f"This machine has no fit to {basis}, and another's does not apply. Run: qec-harness fit {basis}"
        )
    found = base.read(Fit, path)
    if found.machine.fingerprint != machine.fingerprint:
        raise HarnessError(f"{path} was fitted on another machine ({found.machine.cpu}). Delete it, and fit here.")
    if found.reference != reference or found.machine.versions["pymatching"] != machine.versions["pymatching"]:
        raise HarnessError(
            f"{path} was fitted to other reference times or with another PyMatching. Delete it, and fit again."
        )
    return found
