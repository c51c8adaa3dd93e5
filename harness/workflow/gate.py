"""`gate`: whether a study's claims let a merge through."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from harness.errors import suggest
from harness.registration import settings, status
from harness.registration.settings import Settings, Share
from harness.registration.study import Registration, Study
from harness.report.checks import Check, Checks, Result
from harness.verdicts import roster
from harness.verdicts.results import Verdict

Demand = Literal["rehearsal", "self-attested", "timestamped", "registered"]

_RESULTS: dict[Verdict, Result] = {"holds": "passed", "fails": "failed", "not established": "not established"}


class Policy(Settings):
    """registrations/gate.toml. It is not frozen: it says what the study's maintainers demand today."""

    status: Demand = "rehearsal"
    exempt: dict[str, str] = {}
    """Why each "NAME" or "NAME/CLAIM" does not block a merge."""
    regression_margin: Share = 0.02

    @classmethod
    def of(cls, study: Study) -> "Policy":
        path = study.root / "registrations" / "gate.toml"
        policy = settings.validate(cls, settings.read_toml(path), path) if path.exists() else cls()
        for key in policy.exempt:
            if (name := key.partition("/")[0]) not in (known := [*roster.names(study), *study.names()]):
                raise settings.complaint(
                    path, [(("exempt", key), f"there is no such registration. {suggest(name, known)}")]
                )
        return policy


def chosen(study: Study, name: str | None) -> list[Registration]:
    """One registration, or all that were ever frozen."""
    frozen = roster.names(study)
    if name is None or name in frozen:
        return [Registration(study, one) for one in frozen if name in (None, one)]
    return [study.registration(name)]


def concluded(title: str, checks: list[Check], *, judged: bool = True) -> Checks:
    """Having nothing to check is not a pass."""
    nothing = Check(registration="", name="evidence", result="not established", detail="There is nothing to judge yet.")
    return Checks(title=title, checks=checks if checks and judged else [*checks, nothing])


def gate(name: str | None = None, *, root: Path | str = ".", status: Demand | None = None) -> Checks:
    """Judge the claims of one registration, or of all, from their records. It runs no decoder."""
    study = Study.find(root)
    policy = Policy.of(study)
    policy = settings.validate(Policy, policy.model_dump() | {"status": status or policy.status}, "--status")
    checks = []
    for registration in chosen(study, name):
        for check in _judge(roster.entry(registration), policy.status):
            reason = policy.exempt.get(f"{check.registration}/{check.name}", policy.exempt.get(check.registration))
            checks.append(check if reason is None else check.excused(reason))
    return concluded("Claims", checks)


def _judge(entry: roster.Entry, demand: Demand) -> Iterator[Check]:
    if entry.problem:
        yield Check.of_problem(entry.name, "evidence", entry.problem)
    for claim in entry.results.claims if entry.results else ():
        assert entry.results is not None
        found, result = entry.results.status, _RESULTS[claim.verdict]
        detail = f"{claim.verdict.capitalize()} ({found}): {claim.statement}. {'. '.join(claim.reasons)}."
        if status.rank(found) < status.rank(demand):
            result, detail = "failed", f"The status is {found}, and the gate demands {demand}. {detail}"
        yield Check(registration=entry.name, name=claim.name, result=result, detail=detail)
