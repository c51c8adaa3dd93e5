"""The lines of a gate or an audit, and the files that CI systems read them from."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from harness import errors, files
from harness.records.base import Record
from harness.report import markdown
from harness.report.tables.model import Table

Result = Literal["passed", "failed", "not established", "skipped"]

_EXIT_STATUS: dict[Result, int] = {
    "passed": errors.HOLDS,
    "skipped": errors.HOLDS,
    "failed": errors.FAILS,
    "not established": errors.NOT_ESTABLISHED,
}


class Check(Record):
    """A skipped check is listed, and leaves the exit status alone."""

    registration: str
    name: str
    result: Result
    detail: str

    @classmethod
    def of_problem(cls, registration: str, name: str, problem: errors.HarnessError) -> "Check":
        result: Result = "failed" if isinstance(problem, errors.Mismatch) else "not established"
        return cls(registration=registration, name=name, result=result, detail=str(problem))

    def excused(self, reason: str) -> "Check":
        """Still listed, but no longer in the way."""
        detail = f"Exempt ({reason}), but {self.result}. {self.detail}"
        return self if self.result == "passed" else self.model_copy(update={"result": "skipped", "detail": detail})


class Checks(Record):
    title: str
    checks: list[Check]

    @property
    def exit_status(self) -> int:
        return errors.worst(_EXIT_STATUS[check.result] for check in self.checks)

    def table(self) -> Table:
        rows = [
            {"registration": c.registration, "check": c.name, "result": c.result, "detail": c.detail}
            for c in self.checks
        ]
        return Table(self.title, rows)


def junit(found: Checks) -> bytes:
    def count(results: Sequence[Result]) -> str:
        return str(sum(check.result in results for check in found.checks))

    root = ElementTree.Element("testsuites")
    totals = {
        "tests": str(len(found.checks)),
        "failures": count(["failed", "not established"]),
        "skipped": count(["skipped"]),
    }
    suite = ElementTree.SubElement(root, "testsuite", {"name": found.title, "errors": "0"} | totals)
    for check in found.checks:
        case = ElementTree.SubElement(suite, "testcase", classname=check.registration, name=check.name)
        detail = re.sub(r"[\x00-\x08\x0b-\x1f]", " ", check.detail)  # XML cannot hold these
        if check.result == "passed":
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(case, "skipped" if check.result == "skipped" else "failure", message=detail)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def publish(found: Checks, junit_file: Path | None) -> None:
    """Write the JUnit file if one is named, and the step summary inside GitHub Actions."""
    if junit_file:
        files.write(junit_file, junit(found))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write("\n".join(markdown.table(found.table())) + "\n")
