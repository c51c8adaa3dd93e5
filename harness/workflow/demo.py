"""`demo`: the whole flow, offline, in a new folder."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.registration.git import Git
from harness.report.checks import Checks
from harness.verdicts.results import Results
from harness.workflow.audit import audit
from harness.workflow.init import EXAMPLE, init
from harness.workflow.register import register
from harness.workflow.report import run


@dataclass(frozen=True)
class Demo:
    root: Path
    results: Results
    audit: Checks


def demo(directory: Path | str | None = None, *, progress: Progress = SILENT) -> Demo:
    """Start a study in a repository of its own, then register, run, commit and audit its example."""
    names = itertools.chain(["qec-demo"], (f"qec-demo-{number}" for number in itertools.count(2)))
    root = Path(directory or next(name for name in names if not Path(name).exists())).resolve()
    if root.exists() and any(root.iterdir()):
        raise HarnessError(f"{root} is not empty. Name a new folder for the demo.")
    root.mkdir(parents=True, exist_ok=True)
    git = Git(root)
    git.run("init", "--quiet")
    git.run("config", "commit.gpgSign", "false")
    init(root)
    register(EXAMPLE, root=root, progress=progress)
    results = run(EXAMPLE, root=root, progress=progress)
    git.commit_only(
        git.run("ls-files", "--others", "--exclude-per-directory=.gitignore").splitlines(),
        "Record the example",
    )
    return Demo(root, results, audit(EXAMPLE, root=root, progress=progress))
