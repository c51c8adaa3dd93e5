"""Every registration that a study has ever frozen, the abandoned and the void included."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness.errors import Mismatch, NotCheckable
from harness.registration import freeze, history, lineage
from harness.registration.freeze import Freeze, Frozen
from harness.registration.git import Git
from harness.registration.study import Registration, Study
from harness.verdicts import analysis
from harness.verdicts.results import Results


@dataclass(frozen=True)
class Entry:
    name: str
    freeze: Freeze | None = None
    results: Results | None = None
    problem: Mismatch | NotCheckable | None = None
    abandoned: bool = False


def names(study: Study) -> list[str]:
    """The registrations with a freeze, in the working tree or anywhere in the history."""
    git = Git(study.root)
    paths = [PurePosixPath(change.path) for change in git.changes("registrations")] if git.is_repository() else []
    past = [path.parts[1] for path in paths if path.parts[2:] == ("freeze.json",)]
    past = [name for name in dict.fromkeys(past) if freeze.freezes(Registration(study, name))]
    present = [name for name in study.names() if Registration(study, name).freeze_file.exists()]
    return list(dict.fromkeys(past + present))


def frozen(registration: Registration) -> Frozen:
    """As `freeze.require`, for a reader: what is not there is not established."""
    name = registration.name
    if not registration.folder.exists():
        commit = freeze.freezes(registration)[0].commit
        raise NotCheckable(f"{name} was abandoned: it was frozen in {commit[:12]}, and its folder has been deleted.")
    found = freeze.find(registration)
    if found is None:
        raise NotCheckable(f"{name} is not frozen. First run: qec-harness register {name}")
    return found


def entry(registration: Registration, known: Results | None = None) -> Entry:
    record = None
    try:
        record = freeze.from_history(registration) if Git(registration.study.root).is_repository() else None
        history.uncommitted(found := frozen(registration))
        return Entry(registration.name, record, known or analysis.of_registration(found))
    except (Mismatch, NotCheckable) as problem:
        return Entry(registration.name, record, problem=problem, abandoned=not registration.folder.exists())


def entries(study: Study, known: Results | None = None) -> list[Entry]:
    """`known` spares one of them from being analysed again."""
    return [entry(Registration(study, name), known if known and known.name == name else None) for name in names(study)]


def attempts(found: list[Entry]) -> dict[str, str]:
    """The label "attempt k of n", for each registration whose test was made more than once."""
    tried = {one.name: lineage.attempt_of(one.freeze)[1] for one in found if one.freeze}
    totals, seen, labels = Counter(tried.values()), Counter[str](), {}
    for name, first in tried.items():
        seen[first] += 1
        if totals[first] > 1:
            labels[name] = f"attempt {seen[first]} of {totals[first]}"
    return labels
