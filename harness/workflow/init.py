"""`init`: a new study, with an example that runs."""

import json
import sys
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path

from harness import __version__, files
from harness.codes import generate
from harness.registration.git import Git

EXAMPLE = "example"

_FOLDERS = {
    "baselines": "What this study compares: decoder modules, named settings (NAME.toml) and weights.",
    "timing": "Raw timing records, every attempt included. `qec-harness timing` writes them. Commit them all.",
    "reports": "Derived from the records by `qec-harness report`. Never edit these files.",
}


@dataclass(frozen=True)
class Started:
    root: Path
    written: list[Path]
    kept: list[Path]
    portable_source: bool
    """Whether requirements.txt names a source of qec-harness that CI can reach."""


def init(directory: Path | str = ".") -> Started:
    """Make a study's folders, an example plan, a noxfile and a CI workflow. No file is overwritten."""
    root = Path(directory).resolve()
    root.mkdir(parents=True, exist_ok=True)
    git = Git(root)
    if not git.is_repository():
        git.run("init", "--quiet")
    top = Path(git.run("rev-parse", "--show-toplevel"))
    example, (requirement, portable) = root / "registrations" / EXAMPLE, _requirement()
    workflow = _template("workflow.yml").replace("PYTHON", f"{sys.version_info.major}.{sys.version_info.minor}")
    contents = {
        example / "plan.toml": _template("plan.toml"),
        example / "round.json": _template("round.json"),
        example / "d5.stim": generate.circuit("surface_code:rotated_memory_x", 0.005, 5),
        root / "registrations" / "gate.toml": _template("gate.toml"),
        **{root / folder / "README.md": text + "\n" for folder, text in _FOLDERS.items()},
        root / "noxfile.py": _template("noxfile.txt"),
        root / "requirements.txt": f"# What CI installs. Add your decoders' libraries.\n{requirement}\n",
        root / ".gitignore": "__pycache__/\n.nox/\n.venv/\n*.partial\n",
        top / ".github" / "workflows" / "qec-harness.yml": workflow.replace(
            "STUDY", json.dumps(root.relative_to(top).as_posix())
        ),
    }
    kept = [path for path in contents if path.exists()]
    written = [path for path in contents if path not in kept]
    for path in written:
        files.write(path, contents[path])
    return Started(root, written, kept, portable)


def _template(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _requirement() -> tuple[str, bool]:
    """Where this copy was installed from. Its bare name could fetch a stranger's package."""
    origin = json.loads(metadata.distribution("qec-harness").read_text("direct_url.json") or "null")
    if origin is None:
        return f"qec-harness=={__version__}", True
    url, vcs = origin["url"], origin.get("vcs_info")
    source = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return f"qec-harness @ {source}", not url.startswith("file:")
