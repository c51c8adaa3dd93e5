"""The presets, other people's sinter decoders, and the conformance suite."""

import shutil
import sys

import numpy as np
import pytest
import sinter
import stim

from benchmarks.circuits import memory
from harness import api
from harness.codes import experiment
from harness.codes.faults import Faults
from harness.codes.sector import sector
from harness.decoders.composition import assemble
from harness.decoders.interface import Recipe
from harness.decoders.presets import PRESETS
from harness.errors import HarnessError
from harness.shots.stream import seeded
from harness.workflow.conform import CASES, best_rate
from tests import shared
from tests.studies import CIRCUIT, PLAN, TIMING, WRAPPER, cli, commit, git, study, with_own, write
from tests.test_docs import blocks


def needs(preset):
    pytest.importorskip(PRESETS[preset].libraries[0].replace("-", "_"))


@pytest.mark.parametrize(
    "preset", [name for name, preset in PRESETS.items() if not preset.file and "cudaq" not in name]
)
def test_every_preset_conforms(preset):
    needs(preset)
    found = {check.name: check.result for check in api.conform(preset).checks if check.result != "passed"}
    refused = ["a fault with three detectors"] * ("matching" in preset)
    if preset == "pymatching-gap":  # these have several observables, or no second correction
        refused += [
            "eleven detectors and observables",
            "no noise",
            "a certain fault",
            *(f"twin faults, likelier {end}" for end in ("first", "last")),
        ]
    assert found == dict.fromkeys(refused, "skipped")


def test_the_suite_exposes_bare_pymatching_and_a_crash(tmp_path):
    crash = "import os\n" + WRAPPER.replace(
        "self.correlated = correlated", "self.correlated = correlated = model.num_detectors == 11 and os.abort()"
    )
    write(tmp_path, {"mine.py": crash})
    shown = cli(tmp_path, "conform", "mine:Mine", status=1).stdout
    failed = [line.split("  ")[2].split(":")[0] for line in shown.splitlines() if line.startswith("  failed")]
    assert failed == ["eleven detectors and observables", "twin faults, likelier last", "a fault with three detectors"]


def test_the_best_rate_is_exact():
    assert best_rate(Faults.of(stim.DetectorErrorModel(CASES["repetition code"]))) == pytest.approx(0.028)


@pytest.mark.parametrize("basis", "xz")
@pytest.mark.parametrize("distance", [3, 4, 5])
def test_the_sector_is_found_without_coordinates(basis, distance):
    circuit = memory(distance, 0.001, f"surface_code:rotated_memory_{basis}")
    places = circuit.get_detector_coordinates().values()
    first_round = {(x, y) for x, y, t in places if t == 0}
    assert sector(Faults.of(circuit.detector_error_model())).tolist() == [(x, y) in first_round for x, y, _ in places]


def test_the_matrices_of_bb72_are_the_papers():
    needs("bp-osd")
    [facts] = [f for f in shared.load("paper/circuits/index.json")["files"] if f["file"] == "bb/bb72_p0.003.stim"]
    loaded = experiment.load(shared.path("paper/circuits/" + facts["file"]))
    part, whole = (assemble(Recipe("", use), loaded).native for use in ("bp-osd", "bp-osd-full"))
    assert np.flatnonzero(part.relevant).tolist() == [
        i for span in facts["x_sector"]["index_ranges_half_open"] for i in range(*span)
    ]
    assert part.checks.shape == (252, facts["x_sector"]["columns_after_merge"])
    assert whole.checks.shape == (432, facts["full_dem"]["columns_after_merge"])


def test_relay_depends_on_its_seed_and_not_on_the_order_of_the_shots():
    needs("relay-bp")
    loaded = experiment.parse(str(memory(5, 0.015)), "circuit", "")
    shots, _ = seeded(loaded, None, 1, 200, "").draw_all()
    first, second = (assemble(Recipe("", "relay-bp-sector", {"seed": seed, "num_sets": 10}), loaded) for seed in (0, 1))
    assert np.array_equal(first.decode(shots), first.decode(shots[::-1])[::-1])
    assert not np.array_equal(first.decode(shots), second.decode(shots))


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"osd_method": "osd_off"}, "osd_method cannot be"), ({"osd_method": "osd_e", "osd_order": 26}, "from 0 to 15")],
)
def test_settings_that_crash_or_stall_ldpc_are_refused(options, expected):
    needs("bp-osd")
    with pytest.raises(HarnessError, match=expected):
        assemble(Recipe("", "bp-osd", options), experiment.parse("error(0.1) D0 L0", "dem", ""))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ldpc", None)
    monkeypatch.delitem(sys.modules, "harness.decoders.bp_osd", raising=False)
    with pytest.raises(HarnessError, match="pip install ldpc"):
        assemble(Recipe("", "bp-osd"), experiment.parse("error(0.1) D0 L0", "dem", ""))


@pytest.mark.parametrize("use", ["stimbposd:SinterDecoder_BPOSD", "tesseract_decoder:TesseractSinterDecoder"])
def test_other_peoples_sinter_decoders_work_unchanged(tmp_path, use):
    pytest.importorskip(use.partition(":")[0])
    CIRCUIT.to_file(tmp_path / "c.stim")
    theirs, matching = (
        api.compare(tmp_path / "c.stim", [use, "pymatching"], shots=2000, seed=1).sets["main"].decoders.values()
    )
    assert 0 < theirs.failures <= 1.2 * matching.failures


def test_a_sinter_decoder_that_only_uses_files_is_read_but_never_timed(tmp_path):
    needs("bp-osd")
    plan = PLAN.replace("40_000", "500").replace('"pymatching-correlated"', '"ldpc:SinterBpOsdDecoder"') + TIMING
    with pytest.raises(HarnessError, match="timed = false"):
        api.register("x", root=study(tmp_path, plan))
    study(tmp_path, plan.replace('Decoder"', 'Decoder"\ntimed = false'))
    api.register("x", root=tmp_path)
    results = api.run("x", root=tmp_path)
    assert 0 < results.sets["d3"].decoders["correlated"].rate < 0.1
    assert {time.decoder for time in results.times} == {"plain"}
    assert api.audit(root=tmp_path, run_code=True).exit_status == 0


def test_sinter_can_use_our_decoders():
    decoders = {"ours": api.as_sinter("pymatching", correlated=True)}
    [stats] = sinter.collect(
        num_workers=1,
        tasks=[sinter.Task(circuit=CIRCUIT)],
        decoders=["ours"],
        custom_decoders=decoders,
        max_shots=100_000,
    )
    assert (stats.errors / stats.shots, stats.discards) == (pytest.approx(0.0169, abs=0.003), 0)


def test_an_entry_point_names_a_decoder(tmp_path, monkeypatch):
    package = {"wrapper.py": WRAPPER, "w-1.dist-info/METADATA": "Name: w\nVersion: 1"}
    write(tmp_path, package | {"w-1.dist-info/entry_points.txt": "[qec_harness.decoders]\nwrapped = wrapper:Mine"})
    monkeypatch.syspath_prepend(tmp_path)
    CIRCUIT.to_file(tmp_path / "c.stim")
    [found] = api.compare(tmp_path / "c.stim", ["wrapped", "pymatching-correlated"], shots=5000).comparisons
    assert (found.only_candidate_fails, found.only_against_fails, found.both_fail > 0) == (0, 0, True)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_manuals_compiled_decoder_gets_from_register_to_an_audit_in_a_clone(tmp_path):
    [table] = [block for block in blocks("docs/decoders.md", "toml") if "decoders.compiled" in block]
    files = {
        "baselines/vote.c": blocks("docs/decoders.md", "c")[0],
        "baselines/vote.py": blocks("docs/decoders.md", "python")[1],
    }
    files |= {"registrations/x/d3.dem": CASES["repetition code"], ".gitignore": "*.so\n__pycache__/"}
    root = study(tmp_path / "study", PLAN.replace('circuit = "d3.stim"', 'dem = "d3.dem"') + table, files)
    api.register("x", root=root)
    assert api.run("x", root=root).sets["d3"].decoders["compiled"].rate == pytest.approx(0.028, abs=0.004)
    commit(root)
    git(tmp_path, "clone", root, "clone")
    assert api.audit(root=tmp_path / "clone", run_code=True).exit_status == 0


def test_a_slow_decoder_shares_one_chunk_among_workers_and_gives_the_same_outcomes(tmp_path, monkeypatch):
    slow = "import os, time\n" + WRAPPER.replace(
        "        return",
        "        open(f'{os.environ[\"SEEN\"]}/{os.getpid()}', 'w')\n        time.sleep(0.1)\n        return",
    )
    (tmp_path / "seen").mkdir()
    monkeypatch.setenv("SEEN", str(tmp_path / "seen"))
    monkeypatch.chdir(study(tmp_path / "study", with_own(PLAN), {"baselines/mine.py": slow}))
    [found] = api.compare(
        "registrations/x/d3.stim", ["baselines.mine:Mine", "pymatching-correlated"], shots=9_999, workers=2
    ).comparisons
    assert (found.only_candidate_fails, found.only_against_fails, found.both_fail > 0) == (0, 0, True)
    assert len(list((tmp_path / "seen").iterdir())) == 2
