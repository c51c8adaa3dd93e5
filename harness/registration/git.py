"""The few things that the harness asks of git. Paths are relative to the study's root."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError

_ENVIRONMENT = {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
_ANONYMOUS = ("-c", "user.name=qec-harness", "-c", "user.email=qec-harness@localhost")


ATTRIBUTES = "# These files are hashed, so git must not convert them.\n* -text -ident -filter\n"


@dataclass(frozen=True)
class Change:
    commit: str
    time: int
    status: str
    """A for added, M for modified, D for deleted."""
    path: str
    blob: str


@dataclass(frozen=True)
class Git:
    root: Path

    def _call(self, arguments: Sequence[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-C", str(self.root), "-c", "core.quotePath=false", *arguments]
        try:
            return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | _ENVIRONMENT)
        except FileNotFoundError:
            raise HarnessError("This needs git, which is not on the PATH. Install it.") from None

    def read(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = self._call(arguments, stdin)
        if done.returncode:
            said = re.sub(r"://[^/@\s]*@", "://", os.fsdecode(done.stderr or done.stdout))  # no passwords
            raise HarnessError(f"git failed in {self.root}: {said.strip()}")
        return done.stdout

    def run(self, *arguments: str, stdin: str = "") -> str:
        return os.fsdecode(self.read(*arguments, stdin=os.fsencode(stdin))).strip()

    def ask(self, *arguments: str) -> str | None:
        """The output, or None if git fails."""
        done = self._call(arguments)
        return None if done.returncode else os.fsdecode(done.stdout).strip()

    def is_repository(self) -> bool:
        return self.ask("rev-parse", "--is-inside-work-tree") == "true"

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors, as far as this clone knows."""
        return self.ask("merge-base", "--is-ancestor", "--end-of-options", commit, tip) is not None

    def changes(self, *paths: str, after: str | None = None) -> list[Change]:
        """Every change under `paths` in the history of HEAD, oldest first, side branches and merges included."""
        if self.ask("rev-parse", "--verify", "--quiet", "HEAD") is None:
            return []
        options = ["--full-history", "--no-renames", "--no-follow", "--no-show-signature", "--no-color"]
        shape = [
            "--raw",
            "-c",
            "--root",
            "--no-abbrev",
            "--relative",
            "--topo-order",
            "--reverse",
            "--format=%H %ct",
        ]
        found, commit, time = [], "", ""
        for line in self.run("log", *options, *shape, f"{after}..HEAD" if after else "HEAD", "--", *paths).splitlines():
            if line.startswith(":"):
                fields, _, path = line.partition("\t")
                found.append(Change(commit, int(time), fields.split()[-1][0], path, fields.split()[-2]))
            elif line:
                commit, time = line.split()
        return found

    def blob(self, name: str) -> bytes:
        return self.read("cat-file", "blob", name)

    def blob_names(self, paths: Sequence[Path]) -> list[str]:
        """What git would call the bytes of each file."""
        return self.run("hash-object", "--no-filters", "--stdin-paths", stdin="\n".join(map(str, paths))).split()

    def commit_only(self, paths: Sequence[str], message: str) -> str:
        """Commit these files and no others. Whatever else is staged stays staged.

        Hooks are skipped, since a formatter among them would change bytes that are already hashed.
        """
        identity = () if self.ask("var", "GIT_COMMITTER_IDENT") else _ANONYMOUS
        tracked = self.run("ls-files", "-z", "--", *paths).split("\0")
        self.run("add", "--force", "--intent-to-add", "--", *paths)
        try:
            self.run(
                *identity,
                "-c",
                f"core.hooksPath={os.devnull}",
                "commit",
                "--only",
                "-m",
                message,
                "--",
                *paths,
            )
        except BaseException:
            if added := [path for path in paths if path not in tracked]:
                self.ask("rm", "--cached", "--force", "--quiet", "--", *added)
            raise
        return self.run("rev-parse", "HEAD")
