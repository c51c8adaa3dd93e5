"""Shots and predictions from elsewhere, post-selection, and decoders with models of their own."""

import json

import numpy as np
import pymatching
import pytest
import stim

from harness import api
from harness.errors import HarnessError
from harness.shots import recorded
from tests import shared
from tests.studies import CIRCUIT, CLAIM, MATCHERS, PLAN, REHEARSAL, SET, TIMING, by_name, cli, commit, study, write

SHOTS = 1280
DETECTORS, TRUTH = CIRCUIT.compile_detector_sampler(seed=1).sample(SHOTS, separate_observables=True)
MATCHED = pymatching.Matching(CIRCUIT.detector_error_model(decompose_errors=True)).decode_batch(DETECTORS).astype(bool)
WRONG = (MATCHED != TRUTH).any(axis=1)
SIZES = CIRCUIT.num_detectors, 1
DEVICE = (
    '[sets.device]\ncircuit = "d3.stim"\nchunk = 500\nrecorded = '
    '{ detectors = "events.b8", observables = "truth.01" }\n'
)


def save(path, detectors=None, observables=None):
    sizes = [0 if rows is None else rows.shape[1] for rows in (detectors, observables)]
    data = np.hstack([rows for rows in (detectors, observables) if rows is not None])
    stim.write_shot_data_file(
        data=data, path=path, format=path.suffix[1:], num_detectors=sizes[0], num_observables=sizes[1]
    )
    return path


def packed(rows):
    return np.packbits(rows, axis=1, bitorder="little").tobytes()


@pytest.mark.parametrize("kind", ["01", "b8", "r8", "hits", "dets", "ptb64"])
def test_each_format_gives_the_same_shots_however_it_was_saved(tmp_path, kind):
    paths = save(tmp_path / f"my événts.{kind}", DETECTORS), save(tmp_path / f"truth.{kind}", None, TRUTH)
    if kind in ("01", "hits", "dets"):
        for path in paths:
            text = path.read_text() + "\n" * (kind != "hits")
            path.write_bytes(text.replace("\n", " \r\n").encode("utf-8-sig"))
    found = recorded.load(*paths, {}, SIZES, None)
    assert (found.detectors.tobytes(), found.observables.tobytes()) == (packed(DETECTORS), packed(TRUTH))


@pytest.mark.parametrize("kind", ["01", "dets"])
def test_observables_may_follow_the_detectors(tmp_path, kind):
    found = recorded.load(save(tmp_path / f"both.{kind}", DETECTORS, TRUTH), None, {}, SIZES, None)
    assert (found.detectors.tobytes(), found.observables.tobytes()) == (packed(DETECTORS), packed(TRUTH))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            lambda d: (save(d / "a.01", DETECTORS[:, 1:]), save(d / "o.01", None, TRUTH)),
            "not 01 data with 36 detectors",
        ),
        (lambda d: (save(d / "a.b8", DETECTORS), save(d / "o.01", None, TRUTH[1:])), "1,279 shots, and"),
        (lambda d: (save(d / "a.b8", DETECTORS, TRUTH), save(d / "o.01", None, TRUTH)), "sets bits past"),
        (lambda d: (save(d / "a.b8", DETECTORS), None), "name the file of observables"),
        (lambda d: (save(d / "a.dets", DETECTORS), None), "seems to hold none"),
        (lambda d: (save(d / "a.01", DETECTORS[:0]), None), "holds no shots"),
        (lambda d: (d / "a.dat", d / "o.dat"), "end its name with its format"),
        (lambda d: (d / "a.01", None), "cannot read it"),
    ],
)
def test_shots_that_do_not_fit_are_refused(tmp_path, make, expected):
    with pytest.raises(HarnessError, match=expected):
        recorded.load(*make(tmp_path), {}, SIZES, None)


def device_study(root, more=""):
    plan = (
        DEVICE
        + more
        + MATCHERS
        + '[decoders.fpga]\npredictions = "fpga.01"\n'
        + CLAIM.replace('"correlated"', '"fpga"')
    )
    folder = study(root, plan) / "registrations/x"
    save(folder / "events.b8", DETECTORS), save(folder / "truth.01", None, TRUTH)
    save(folder / "fpga.01", None, np.where(np.arange(SHOTS)[:, None] % 10, TRUTH, MATCHED))
    return folder


def test_a_study_on_recorded_shots_needs_no_beacon_and_audits_without_the_files(tmp_path):
    folder = device_study(tmp_path, "postselect = [0, 7]\n")
    standing = api.register("x", root=tmp_path)
    assert (standing.status, "did not come from the beacon" in standing.reason) == ("rehearsal", True)
    for name in ("events.b8", "truth.01", "fpga.01"):
        (folder / name).unlink()
    found, kept = api.run("x", root=tmp_path).sets["device"], ~DETECTORS[:, [0, 7]].any(axis=1)
    assert (found.shots, found.discarded, found.sampler) == (SHOTS, (~kept).sum(), "recorded")
    assert (found.decoders["plain"].shots, found.decoders["plain"].failures) == (kept.sum(), (WRONG & kept).sum())
    assert found.decoders["fpga"].failures == (WRONG & kept)[::10].sum()
    commit(tmp_path)
    assert api.audit(root=tmp_path, fresh=True).exit_status == api.gate(root=tmp_path).exit_status == 0


def test_compare_takes_recorded_shots_and_predictions(tmp_path):
    folder = device_study(tmp_path)
    files = ["--detectors", "events.b8", "--observables", "truth.01"]
    results = json.loads(
        cli(folder, "compare", "d3.stim", "--decoder", "fpga.01", "--decoder", "pymatching", *files, "--json").stdout
    )
    assert [d["failures"] for d in results["sets"]["main"]["decoders"].values()] == [WRONG[::10].sum(), WRONG.sum()]
    assert "Add --detectors" in cli(folder, "compare", "d3.stim", "--decoder", "fpga.01", status=2).stderr


def test_shots_in_the_wrong_order_are_flagged(tmp_path):
    api.generate("repetition_code:memory", distance=5, p=0.01, out=(circuit := tmp_path / "c.stim"))
    api.sample(circuit, shots=5000, seed=1, out=tmp_path / "d.01", obs_out=tmp_path / "o.hits")
    files = {"detectors": tmp_path / "d.01", "observables": tmp_path / "o.hits"}
    assert api.compare(circuit, ["pymatching"], **files).notes == []
    (tmp_path / "d.01").write_text("\n".join(line[::-1] for line in (tmp_path / "d.01").read_text().split()))
    assert 'than always answering "no flip"' in api.compare(circuit, ["pymatching"], **files).notes[0]


def test_post_selection_divides_by_the_kept_shots():
    found = api.compare(shared.path("inputs/postselect.stim"), ["pymatching"], postselect=[2], seed=1).sets["main"]
    assert found.discarded / found.shots == pytest.approx(0.2, abs=0.005)
    assert found.decoders["pymatching"].rate == pytest.approx(0.028, abs=0.002)


def test_no_decoder_ever_meets_a_discarded_shot(tmp_path):
    fussy = """
        class Mine:
            def __init__(self, model): pass
            def decode_batch(self, detectors):
                assert not detectors[:, 1].any()
                return detectors[:, :1]
    """
    model = "error(0.1) D0 L0\nerror(0.3) D1\nerror(0.05) L0\ndetector(0, 0, 0, 1) D1\n"
    plan = REHEARSAL + (
        '[sets.s]\ndem = "m.dem"\nshots = 3000\npostselect_by_coordinate = true\n[decoders.mine]\nuse = "fussy:Mine"\n'
    )
    root = study(tmp_path, plan + TIMING + 'modes = ["batched"]\n', {"fussy.py": fussy, "registrations/x/m.dem": model})
    api.register("x", root=root)
    results = api.accuracy("x", root=root)
    assert results.sets["s"].discarded == pytest.approx(900, abs=100)
    assert len(api.timing("x", root=root).times) == 1


def test_erasure_is_sampled_from_the_circuit_and_plain_matching_is_flagged():
    results = api.compare(shared.path("inputs/erasure.stim"), ["pymatching-correlated", "pymatching"], seed=1)
    assert [d.rate for d in results.sets["main"].decoders.values()] == pytest.approx([0.014, 0.059], abs=0.003)
    assert results.notes == ["main has heralded erasure. pymatching is plain matching, which cannot use the heralds."]


def test_each_decoder_is_built_from_its_own_frozen_model(tmp_path):
    decoders = """
        [decoders.right]
        use = "pymatching"
        [decoders.misled]
        use = "pymatching"
        model = "other.dem"
    """
    plan = REHEARSAL + '[sets.s]\ndem = "m.dem"\nshots = 20_000\n' + decoders
    models = {"m.dem": "error(0.3) D0 L0\nerror(0.02) D0\n", "other.dem": "error(0.02) D0 L0\nerror(0.3) D0\n"}
    root = study(tmp_path, plan)
    write(root / "registrations/x", models | {"other.dem": "error(0.1) D0 D1 L0"})
    with pytest.raises(HarnessError, match="it has 2 detectors and 1 observables, and the set s has 1 and 1"):
        api.check("x", root=root)
    write(root / "registrations/x", models)
    api.register("x", root=root)
    results = api.accuracy("x", root=root)
    assert [d.rate for d in results.sets["s"].decoders.values()] == pytest.approx([0.02, 0.3], abs=0.01)
    assert results.notes == []  # it is no worse than never flipping
    assert results.decoders["misled"].settings["model"] == "other.dem"
    assert by_name(api.audit(root=root))["error models"].result == "passed"


def test_an_undecomposed_model_is_refused_unless_its_hyperedges_are_dropped(tmp_path):
    root = study(tmp_path, PLAN.replace('use = "pymatching"\n', 'use = "pymatching"\ndecompose = false\n'))
    with pytest.raises(HarnessError, match="drop_hyperedges"):
        api.check("x", root=root)


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (SET + '[decoders.a]\npredictions = "p.01"\n', "predictions are for recorded shots"),
        (
            DEVICE + '[decoders.a]\npredictions = "p.01"\nuse = "pymatching"\n',
            "use has no meaning for recorded predictions",
        ),
        (SET + "postselect = [36]\n" + MATCHERS, "its last is 35"),
        (SET + "postselect_by_coordinate = true\n" + MATCHERS, "no detector has a fourth"),
        (SET + MATCHERS + "shots = 0\n" + CLAIM, "reads no shots of d3"),
    ],
)
def test_plans_that_cannot_mean_anything_are_refused(tmp_path, plan, expected):
    with pytest.raises(HarnessError, match=expected):
        api.check("x", root=study(tmp_path, plan))
