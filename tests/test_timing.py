"""Real timed processes. These tests check what happened to them, never how fast they were."""

import contextlib
import itertools
import json
import os
import shutil
import types
from pathlib import Path

import pynvml
import pytest

from benchmarks.circuits import memory
from harness import api
from harness.codes import experiment
from harness.decoders.interface import Recipe
from harness.errors import HarnessError
from harness.progress import SILENT
from harness.records.timing import Setting
from harness.registration.plan_timing import Timing
from harness.timing import host, nvml
from harness.timing.acceptance import rejections, unknown_probes
from harness.timing.schedule import Contest, Entrant
from harness.timing.session import Session
from harness.timing.sizing import timing_shots
from harness.timing.window import Source
from harness.workers.process import Code
from tests.studies import PLAN, TIMING, cli, replace, study

two_cores = pytest.mark.skipif(len(host.physical_cores() or ()) < 2, reason="needs two cores to pin to")

LENIENT = {"max_wait": 1.0, "max_steal": 1.0, "max_throttled_ns": 10**12, "max_read_bytes": 10**12, "attempts": 1}


def time(names, *, p=0.001, setting=None, processes=1, gpu=False, options=None, **limits):
    """One heat of these test decoders: its record, and each one's reasons for rejection."""
    rules, heats = Timing(**LENIENT | limits), []
    source = Source(experiment.parse(str(memory(3, p)), "circuit", "d3"), "portable")
    entrants = {
        name: Entrant(Recipe(name, f"timed_decoders:{name}", options or {}), 1000, processes, gpu) for name in names
    }
    contest = Contest("d3", setting or Setting(mode="single"), entrants)
    with Session(rules, Code(paths=(str(Path(__file__).parent),)), gpu=gpu) as session:
        list(session.run([contest], lambda _: source, b"", 1.0, heats, SILENT))
    [heat] = heats
    return heat, {
        window.decoder: "; ".join(r) for window, r in zip(heat.windows, rejections(heat, rules, 1.0), strict=True)
    }


@two_cores
def test_a_decoder_that_misbehaves_gains_nothing_and_the_run_says_what_happened():
    before = os.sched_getaffinity(0)
    names = ["Honest", "Caches", "Guesses", "Spreads", "Hangs", "Crashes"]
    heat, reasons = time(names, options={"everywhere": sorted(before)}, timeout_s=10)
    assert reasons["Honest"] == ""
    assert "caches answers" in reasons["Caches"]
    assert "timed answers differ from the untimed pass" in reasons["Guesses"]
    assert "had threads or processes on cores" in reasons["Spreads"]
    assert reasons["Hangs"] == 'A worker hung for 10 s while decoder "Hangs" was being timed'
    assert reasons["Crashes"] == 'A worker was killed by SIGSEGV while decoder "Crashes" was being timed'
    [honest] = [window.measured for window in heat.windows if window.decoder == "Honest"]
    assert (honest.allowed_cores, len(honest.times()), os.sched_getaffinity(0)) == (heat.cores, 1000, before)
    assert honest.times().min() >= 50_000


@two_cores
def test_processes_take_turns_and_each_decodes_shots_of_its_own_once(tmp_path):
    time(["Logs"], p=0.2, processes=2, options={"folder": str(tmp_path)}, slice_ms=2)
    calls = sorted((*line.split(), path.name) for path in tmp_path.iterdir() for line in path.read_text().splitlines())
    assert len(calls) == 2 * (201 + 1000)
    assert len({shot for _, shot, _ in calls}) >= len(calls) - 5
    assert len(list(itertools.groupby(process for _, _, process in calls))) > 10


@two_cores
def test_a_parallel_window_has_a_core_for_each_process():
    heat, reasons = time(["Honest"], setting=Setting(mode="batched", batch=100, parallel=2))
    assert (reasons, len(set(heat.cores)), heat.windows[0].measured.shots) == ({"Honest": ""}, 2, 2000)


def test_without_affinity_timing_says_that_it_was_unpinned(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(host, "_read", lambda _: None)
    root = study(tmp_path, PLAN + TIMING + 'modes = ["batched"]')
    api.register("x", root=root)
    results = api.run("x", root=root)
    assert "was unpinned" in results.notes[0]
    assert {"pinning", "steal", "cgroup throttling"} <= set(results.timing_runs[0].unknown)
    assert (len(results.speedups), api.audit(root=root).exit_status) == (1, 0)
    assert [f.found for f in api.doctor().findings if f.item in ("pinning", "steal")] == ["not available", None]


def test_an_interrupted_run_is_resumed_and_a_later_one_is_only_listed(tmp_path):
    class Interrupt(api.Progress):
        def task(self, *arguments):
            def advance(_):
                raise KeyboardInterrupt

            return contextlib.nullcontext(advance)

    root = study(
        tmp_path / "study",
        PLAN.replace('accuracy = "better"', "faster = 0.001")
        + TIMING
        + 'modes = ["batched"]\nbatch = 64\nbatch_sweep = [8]',
    )
    api.register("x", root=root)
    with pytest.raises(KeyboardInterrupt):
        api.timing("x", root=root, progress=Interrupt())
    first = (root / "timing/x/local/run-1/heat-0001.json").read_bytes()
    assert api.gate(root=root).exit_status == 3
    overtaken = shutil.copytree(root, tmp_path / "overtaken")
    api.timing("x", root=overtaken, only=["plain"])
    assert [run.decides for run in api.timing("x", root=overtaken).timing_runs] == [[], ["plain"], ["correlated"]]
    results = api.run("x", root=root)
    assert (root / "timing/x/local/run-1/heat-0001.json").read_bytes() == first
    assert (results.marks, results.claims[0].verdict, results.sets["d3"].shots) == (["timing only"], "holds", 0)
    assert [time.batch for time in results.times] == [64, 64, 8, 8]
    assert api.run("x", root=root) == results
    later = api.timing("x", root=root, only=["plain"])
    assert (later.speedups, [run.decides for run in later.timing_runs]) == (
        results.speedups,
        [["plain", "correlated"], []],
    )


def test_a_fit_is_made_here_applied_here_and_refused_elsewhere(tmp_path, monkeypatch):
    points = ", ".join(f'{{ decoder = "pymatching", d = 3, p = {p}, us_per_round = 5000.0 }}' for p in (0.003, 0.006))
    reference = {"timing/_references/slow.toml": f'title = "A slow CPU"\nsource = "a test"\npoints = [{points}]'}
    root = study(tmp_path / "study", PLAN + TIMING + 'modes = ["single"]\nbases = ["slow"]', reference)
    monkeypatch.setattr("harness.timing.fit.RULES", Timing(**LENIENT, processes=1))
    api.register("x", root=root)
    with pytest.raises(HarnessError, match="Run: qec-harness fit slow"):
        api.timing("x", root=root)
    fitted = api.fit("slow", root=root)
    moved = shutil.copytree(root, tmp_path / "moved")
    replace(next(root.glob("timing/_hosts/*/slow.json")), '"session_reference":', '"session_reference":1000')
    results = api.run("x", root=root)
    assert "Times converted to slow are off" in results.notes[-1]
    assert [time.factors for time in results.times] == [{"slow": fitted.common}] * 2
    assert [speed.basis for speed in results.speedups] == ["raw", "slow"]
    replace(next(moved.glob("timing/_hosts/*/slow.json")), host.machine().fingerprint, "another")
    with pytest.raises(HarnessError, match="fitted on another machine"):
        api.timing("x", root=moved)


def test_windows_are_sized_from_each_decoders_speed():
    assert timing_shots({"a": 5e-6, "b": 4e-5, "slow": 2.5}, "single", 4096, 100) == {
        "a": 20_000,
        "b": 2000,
        "slow": 30,
    }
    assert timing_shots({"a": 2e-6, "b": 5e-6}, "batched", 4096, 100) == {"a": 98_304, "b": 98_304}


def test_doctor_describes_the_host(tmp_path):
    found = {f["item"]: f["found"] for f in json.loads(cli(tmp_path, "doctor", "--json").stdout)["findings"]}
    assert found["git"].startswith("git version")
    assert "run-queue wait" in cli(tmp_path, "doctor").stdout


@pytest.fixture
def card(monkeypatch):
    """NVML's Python bindings, with the calls into the driver answered here, for two cards."""
    state = types.SimpleNamespace(pids=[], heat=itertools.repeat(0))

    def fields(handle, ids):
        values = (pynvml.c_nvmlFieldValue_t * len(ids))()
        for value, field in zip(values, ids, strict=True):
            value.nvmlReturn = pynvml.NVML_SUCCESS if field == 270 else pynvml.NVML_ERROR_NOT_SUPPORTED
            value.valueType, value.value.ullVal = pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, next(state.heat)
        return values

    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    answers = {
        "Count": lambda: 2,
        "HandleByIndex": lambda index: "ab"[index],
        "UUID": lambda handle: f"GPU-{handle}",
        "HandleByUUID": lambda uuid: uuid[-1],
        "Name": lambda handle: f"card {handle}",
        "ClockInfo": lambda handle, clock: 1980,
        "MaxClockInfo": lambda handle, clock: 1980,
        "CurrentClocksEventReasons": unsupported,
        "CurrentClocksThrottleReasons": lambda handle: 0x4,
        "EnforcedPowerLimit": unsupported,
        "PowerManagementDefaultLimit": unsupported,
        "ComputeRunningProcesses": lambda handle: [types.SimpleNamespace(pid=pid) for pid in state.pids],
        "FieldValues": fields,
    }
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", answer)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-b")
    return state


def test_a_card_is_matched_by_uuid_and_never_by_number(card, monkeypatch):
    assert nvml.Card().name == "card b"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(HarnessError, match="UUID of the card to time on: GPU-a, GPU-b"):
        nvml.Card()


@two_cores
def test_a_gpu_window_is_watched_and_waits_for_queued_work(card):
    heat, reasons = time(["Queues"], gpu=True)
    found = heat.windows[0].measured
    assert found.times().min() >= 1_000_000
    assert (found.gpu.uuid, found.gpu.samples[0].reasons, len(found.gpu.samples) > 2) == ("GPU-b", 0x4, True)
    assert reasons["Queues"] == ""
    assert {"GPU power limit", "GPU counter: sync boost"} < unknown_probes(heat)
    card.pids, card.heat = [4242], itertools.count()
    _, reasons = time(["Queues"], gpu=True)
    assert all(part in reasons["Queues"] for part in ("hardware thermal slowdown", "another process was on the card"))
