"""Collects each registered claim as a test: `pytest registrations`.

pytest loads this in every project, so it imports the harness only once it meets a freeze.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


def _is_registration(folder: Path) -> bool:
    return folder.parent.name == "registrations" and (folder / "freeze.json").is_file()


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """The frozen copy of a decoder's code may hold files that look like tests."""
    return (collection_path.name == "frozen" and _is_registration(collection_path.parent)) or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "Claims | None":
    if file_path.name == "freeze.json" and _is_registration(file_path.parent):
        return Claims.from_parent(parent, path=file_path)
    return None


class Claims(pytest.File):
    def collect(self) -> Iterator["Claim"]:
        from harness.errors import HarnessError
        from harness.workflow.gate import gate

        try:
            checks = gate(self.path.parent.name, root=self.path.parents[2]).checks
        except HarnessError as error:
            raise self.CollectError(str(error)) from None
        for check in checks:
            yield Claim.from_parent(self, name=check.name, result=check.result, detail=check.detail)


class Claim(pytest.Item):
    def __init__(self, *, result: str, detail: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._result, self._detail = result, detail

    def runtest(self) -> None:
        if self._result == "skipped":
            pytest.xfail(self._detail)
        if self._result != "passed":
            pytest.fail(self._detail, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"
