"""The real sampler and timers, on an otherwise idle NVIDIA card: `nox -s gpu`. Without a card they fail."""

from pathlib import Path

import pytest

from harness import api
from harness.decoders.networks.decoder import device_named
from harness.registration.plan_timing import GpuRules, Timing
from harness.timing import nvml
from harness.timing.session import Session
from harness.workers.process import Code, Worker
from tests.studies import REHEARSAL, SET, study
from tests.test_networks import NETWORKS, require_agreement

pytestmark = pytest.mark.gpu

PLAN = f"""{REHEARSAL}{SET}
[decoders.linear]
use = "gpu_decoder:Linear"
gpu = true
[timing]
processes = 1
shots = 20_000
"""


def timed(root, settings):
    study(root, PLAN + settings, {"gpu_decoder.py": Path(__file__).with_name("gpu_decoder.py").read_text()})
    api.register("x", root=root)
    return api.run("x", root=root)


def test_each_mode_is_timed_on_a_watched_card(tmp_path):
    results = timed(tmp_path, 'modes = ["single", "batched", "device"]')
    [run], us = results.timing_runs, {time.mode: time.mean_us for time in results.times}
    assert (run.missing, run.gpu) == ([], nvml.Card().name)
    assert not {"GPU clock", "GPU clock events", "GPU processes"} & set(run.unknown)
    assert us.keys() == {"single", "batched", "device"}
    assert 0 < us["device"] < us["single"]
    assert api.audit(root=tmp_path, run_code=True).exit_status == 0


def test_a_second_process_on_the_card_gets_the_window_rejected(tmp_path):
    from harness.timing.device import Load

    with Worker(Load, Code(), env={"CUDA_VISIBLE_DEVICES": nvml.Card().uuid}) as rival:
        rival.call("start")
        rival.send("run", 600)
        results = timed(tmp_path, 'modes = ["single"]\nattempts = 1')
    assert not results.times
    assert "another process was on the card" in results.timing_runs[0].rejected[0].reasons


def test_the_prescreen_samples_a_loaded_card():
    rules = Timing(gpu=GpuRules(prescreen=True, prescreen_checks=1, prescreen_clock=0.5))
    with Session(rules, Code(), gpu=True) as session:
        [check] = session.prescreen()
    assert len(check.trace.samples) >= 25
    assert all(sample.sm_mhz for sample in check.trace.samples)


@pytest.mark.parametrize("engine", ["eager", "compiled", "tensorrt"])
@pytest.mark.parametrize("name", NETWORKS)
def test_each_engine_decides_as_the_cpu_does(name, engine):
    require_agreement(name, engine, device_named("cuda"))


def test_a_network_trains_on_the_card_and_is_timed_on_each_engine(tmp_path):
    api.generate("nvidia-surface", distance=3, p=0.006, out=tmp_path / "c.stim")
    [stage] = api.train(tmp_path / "c.stim", tmp_path / "w.safetensors", shots=10**6, device="cuda").stages
    assert stage.held_out_failures < 0.4 * stage.constant_guess_failures
    network = """
        [decoders.net]
        use = "network"
        options = { weights = "w.safetensors", device = "cuda" }
        gpu = true
        engines = ["compiled", "tensorrt"]
        [timing]
        processes = 1
        modes = ["single", "batched", "device"]
    """
    study(tmp_path, REHEARSAL + SET.replace("d3.stim", "../../c.stim") + network)
    api.register("x", root=tmp_path)
    results = api.run("x", root=tmp_path)
    assert results.timing_runs[0].missing == []
    assert len(results.times) == 9


def test_cudaq_conforms_and_agrees_with_ldpc(tmp_path):
    assert api.conform("cudaq-bp-osd").exit_status == 0
    api.generate("bb72", p=0.003, out=tmp_path / "c.stim")
    found = api.compare(tmp_path / "c.stim", ["cudaq-bp-osd", "bp-osd"], shots=10_000, seed=1, workers=1).sets["main"]
    assert [own.rate for own in found.decoders.values()] == pytest.approx([0.0167] * 2, abs=0.005)
