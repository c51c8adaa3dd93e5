"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness import api
from harness.registration.study import Study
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
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        broken += [link] * (not target.exists() or (bool(anchor) and anchor not in anchors))
    assert broken == []


def test_the_examples_run_in_a_new_study(tmp_path):
    root = api.init(tmp_path).root
    replace(root / "registrations/example/plan.toml", "500_000", "20_000")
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
    for command in blocks("docs/results.md", "sh"):
        cli(root, *shlex.split(command)[1:])
    assert Policy.model_validate(tomllib.loads(blocks("docs/ci.md", "toml")[0])).status == "timestamped"


def shell(script, folder):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    identity = {f"GIT_{role}_{key}": "t" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | path | identity, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_reaches_an_audit(tmp_path):
    start, *rest = blocks("docs/tutorial.md", "sh")
    shell(start, tmp_path)
    [decoder], [plan] = (blocks("docs/tutorial.md", language) for language in ("python", "toml"))
    write(tmp_path / "my-study", {"baselines/mine.py": decoder, "registrations/first/plan.toml": plan})
    assert shell("".join(rest).replace("check first", "check first --pilot 10000"), tmp_path / "my-study").endswith(
        "Audit: passed\n"
    )


def test_the_examples_of_circuits_compositions_and_networks_run(tmp_path, monkeypatch):
    monkeypatch.chdir(root := api.init(tmp_path).root)
    write(root, {"registrations/switching/plan.toml": blocks("docs/composition.md", "toml")[0]})
    shown = shell(
        "".join(block for page in ("circuits", "composition", "networks") for block in blocks(f"docs/{page}.md", "sh")),
        root,
    )
    assert all(part in shown for part in ("chosen", "held-out shots", "Paired comparisons"))
    write(root, {"front.py": blocks("docs/composition.md", "python")[0]})
    assert api.compare(root / "d3.stim", ["front:Frontend"], shots=1000).confidences[0].bands
    sweep, device = blocks("docs/circuits.md", "toml")
    write(
        root,
        {
            "registrations/all/plan.toml": sweep + blocks("docs/networks.md", "toml")[0],
            "registrations/device/plan.toml": device,
        },
    )
    assert [len(Study(root).registration(name).load_plan().sets) for name in ("all", "device")] == [4, 1]
