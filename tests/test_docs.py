"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness import api
from harness.workflow.gate import Policy
from tests.studies import cli, replace, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if target.is_file() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        broken += [link] * (not target.exists() or (bool(anchor) and anchor not in anchors))
    assert broken == []


def test_the_examples_run_in_a_new_study(tmp_path):
    root = api.init(tmp_path).root
    replace(root / "registrations/example/plan.toml", "500_000", "50_000")
    write(root, {"baselines/mine.py": blocks("docs/decoders.md", "python")[0]})
    write(
        root,
        {"registrations/own/plan.toml": blocks("docs/plan.md", "toml")[0].replace("d5.stim", "../example/d5.stim")},
    )
    assert api.check("own", root=root, pilot=20_000).powers[0].power > 0.9
    [script] = blocks("docs/python.md", "python")
    shown = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True, check=True).stdout
    assert shown.split()[1:] == ["better", "holds"]
    for command in [*blocks("docs/decoders.md", "sh"), *blocks("docs/shots.md", "sh"), *blocks("docs/ci.md", "sh")]:
        cli(root, *shlex.split(command)[1:], status=int("conform" in command))
    assert Policy.model_validate(tomllib.loads(blocks("docs/ci.md", "toml")[0])).status == "timestamped"
