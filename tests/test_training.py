"""`train`, and trained weights in a study."""

import json

import pytest
import torch

from harness import api
from harness.errors import HarnessError
from harness.progress import Progress
from harness.shots import seeds
from harness.training import loop
from harness.training.recipe import Recipe
from tests.studies import REHEARSAL, TIMING, cli, commit, replace, study

torch.set_num_threads(1)
QUICK = {"precision": "fp32", "rate": 0.02, "batch": 128, "width": 16}


@pytest.fixture
def circuit(tmp_path):
    api.generate("surface_code:rotated_memory_x", distance=3, rounds=2, p=0.008, out=tmp_path / "c.stim")
    return tmp_path / "c.stim"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"head": "centre"},
        {"head": "pooled", "line_loss": True},
        {"network": "cascade", "blocks": 2, "shots": 60_000},
        {"network": "mlp", "width": 64, "shots": 80_000, "rate": 0.01},
    ],
    ids=str,
)
def test_each_network_learns(circuit, options):
    [stage] = api.train(circuit, circuit.with_name("w.safetensors"), **QUICK | {"shots": 25_000} | options).stages
    assert stage.held_out_failures < 0.6 * stage.constant_guess_failures


def test_the_class_score_learns_through_a_ramp(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_HELD_OUT_STEPS", 2)
    api.generate("bb72", p=0.001, rounds=2, out=tmp_path / "c.stim")
    [stage] = api.train(
        tmp_path / "c.stim", tmp_path / "w.safetensors", shots=4000, ramp_from=2, **QUICK | {"batch": 16}
    ).stages
    assert stage.held_out_failures < 0.4 * stage.constant_guess_failures


def test_an_interrupted_run_resumes_to_the_same_weights(circuit, monkeypatch):
    class Interrupts(Progress):
        def say(self, message):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_S", 0)
    options, (whole, resumed) = (
        QUICK | {"network": "mlp", "shots": 20_000, "ramp_from": 0.5},
        (circuit.with_name(f"{n}.safetensors") for n in "ab"),
    )
    api.train(circuit, whole, **options)
    with pytest.raises(KeyboardInterrupt):
        api.train(circuit, resumed, **options, progress=Interrupts())
    with pytest.raises(HarnessError, match="other settings"):
        api.train(circuit, resumed, **options, seed=1)
    api.train(circuit, resumed, **options)
    assert whole.read_bytes()[-2000:] == resumed.read_bytes()[-2000:]
    assert not list(circuit.parent.glob("*.partial"))


def test_a_run_that_does_not_train_writes_no_weights(tmp_path, monkeypatch):
    (tmp_path / "m.dem").write_text("error(0.3) L0\nerror(0.1) D0")
    monkeypatch.setattr(loop, "STUCK_SHOTS", 1000)
    with pytest.raises(HarnessError, match="did not train: after 1,024 shots"):
        api.train(tmp_path / "m.dem", tmp_path / "w.safetensors", network="mlp", shots=10**9, **QUICK)
    assert [path.name for path in tmp_path.iterdir()] == ["m.dem"]


def test_the_schedules_are_the_papers_and_fit_the_budget():
    recipe = Recipe(shots=200_000_000, minutes=60, line_loss=False, ramp_from=1 / 6)
    assert [recipe.rate_at(*at) for at in [(499, 0), (1000, 0), (10**5, 0.5), (10**6, 1)]] == pytest.approx(
        [5e-4, 1e-3, 5.1e-4, 2e-5], rel=0.01
    )
    assert [recipe.noise_at(done) for done in (0, 0.125, 0.25, 1)] == pytest.approx([1 / 6, 7 / 12, 1, 1])
    assert (recipe.progress(10**8, 60), recipe.progress(1, 2700)) == (0.5, 0.75)


@pytest.mark.parametrize("purpose", ["training", "held-out", "calibration"])
def test_no_test_set_can_have_these_shots(tmp_path, purpose):
    plan = (
        '[sets.s]\ncircuit = "d3.stim"\nshots = 1\ntag = '
        f'{json.dumps(seeds.tag(purpose))}\n[decoders.a]\nuse = "pymatching"\n'
    )
    with pytest.raises(HarnessError, match="is kept for"):
        api.check("x", root=study(tmp_path, plan))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "Give a budget"),
        ({"shots": 1, "width": 6}, "width"),
        ({"shots": 1, "network": "cnn"}, "not a valid value"),
        ({"shots": 1, "network": "mlp", "blocks": 2}, "no use for --blocks"),
        ({"shots": 1, "device": "tpu"}, "device cannot be"),
        ({"shots": 1, "grow_from": __file__}, "not a safetensors file"),
    ],
)
def test_bad_options_are_refused(circuit, options, expected):
    with pytest.raises(HarnessError, match=expected):
        api.train(circuit, circuit.with_name("w.safetensors"), **options)


def test_weights_are_frozen_decide_jointly_and_refuse_another_circuit(circuit):
    decoders = """
        [decoders.small]
        use = "network"
        options = { weights = "baselines/small.safetensors" }
        [decoders.mlp]
        use = "network"
        options = { weights = "baselines/mlp.safetensors" }
        [decoders.both]
        frontend = "small"
        fallback = "mlp"
        joint = true
        calibration = { shots = 5000, fractions = [0.2] }
    """
    root = study(circuit.parent, REHEARSAL + '[sets.s]\ncircuit = "../../c.stim"\nshots = 10_000\n' + decoders)
    card = api.train(circuit, root / "baselines/small.safetensors", shots=10_000, **QUICK)
    api.train(circuit, root / "baselines/mlp.safetensors", network="mlp", shots=10_000, **QUICK)
    assert card.stages[0].command.startswith(
        "qec-harness train c.stim --out small.safetensors --shots 10000 --width 16"
    )
    assert json.loads((root / "baselines/small.card.json").read_text())["parameters"] == card.parameters
    with pytest.raises(HarnessError, match="is not overwritten"):
        api.train(circuit, root / "baselines/small.safetensors", shots=1)
    [frontier] = api.calibrate("x", root=root, workers=1).frontiers
    api.register("x", root=root)
    results = api.accuracy("x", root=root, workers=1)
    [found] = results.compositions
    assert found.weight == frontier.weight
    assert found.routed_failures != found.fallback_routed_failures
    assert [own.calibration_error is None for own in results.confidences] == [True, False]
    commit(root)
    (root / "baselines/small.safetensors").rename(root / "w.safetensors")
    assert api.audit(root=root, workers=1).exit_status == 0  # from the frozen copy, and without --run-code
    assert (
        "was trained on c.stim"
        in cli(root, "compare", "registrations/x/d3.stim", "--decoder", "w.safetensors", status=2).stderr
    )


def test_an_engine_is_timed_only_if_it_decides_as_the_reference_does(tmp_path):
    engined = """
        class Mine:
            pure = True
            def __init__(self, model, engine="slow"):
                self.engine = engine
            def decode(self, detectors):
                sum(range(1000 * (self.engine == "slow")))
                return detectors[:1] ^ (self.engine == "wrong" and detectors[5])
    """
    decoders = '[decoders.plain]\nuse = "pymatching"\n[decoders.mine]\nuse = "engined:Mine"\nengines = ["wrong"]\n'
    claim = '[[claims]]\nname = "c"\ncandidate = "plain"\nagainst = "mine"\nfaster = 1\n'
    plan = REHEARSAL + '[sets.s]\ncircuit = "d3.stim"\nshots = 1\n' + decoders + TIMING + 'modes = ["single"]\n' + claim
    root = study(tmp_path, plan, {"engined.py": engined})
    with pytest.raises(HarnessError, match="shots otherwise on the engine wrong"):
        api.register("x", root=root)
    replace(root / "registrations/x/plan.toml", "wrong", "quick")
    api.register("x", root=root)
    results = api.timing("x", root=root)
    us = {(time.decoder, time.engine): time.mean_us for time in results.times}
    assert us.keys() == {("plain", None), ("mine", None), ("mine", "quick")}
    assert results.speedups[0].mean == pytest.approx(
        min(us["mine", None], us["mine", "quick"]) / us["plain", None], rel=1e-2
    )
