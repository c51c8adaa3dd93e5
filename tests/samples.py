"""Constructed timing records, for testing the rules that judge them."""

import numpy as np

from harness.records.timing import (
    GpuSample,
    GpuTrace,
    Heat,
    Machine,
    Measured,
    RunHeader,
    Setting,
    Window,
    encode_times,
)
from harness.timing import schedule
from harness.timing.acceptance import COUNTERS
from harness.timing.runs import Run

MACHINE = Machine(fingerprint="f", system="s", cpu="c", cores=[0, 1], governor=None, turbo=None, smt=None, versions={})


def trace(clocks=(1980,) * 10, reasons=0, limit=700_000, **changes):
    samples = [
        GpuSample(seconds=i / 10, sm_mhz=mhz, reasons=reasons, power_limit_mw=limit) for i, mhz in enumerate(clocks)
    ]
    fields = {"uuid": "GPU-1", "name": "card", "seconds": len(samples) / 10, "max_sm_mhz": 1980, "samples": samples}
    fields |= {
        "default_power_limit_mw": 700_000,
        "processes": [[], [7], [7]],
        "throttled_ns": dict.fromkeys(COUNTERS, 0),
    }
    return GpuTrace(**fields | changes)


def measured(times=(1000,) * 100, **changes):
    total = int(np.sum(times))
    fields = {"shots": len(times), "slice_ns": [total], "latencies": encode_times(np.array(times)), "failed": []}
    fields |= {"wall_ns": total + 10**9, "cpu_ns": total + 10**9, "allowed_cores": [1], "answers_sha256": ""}
    fields |= dict.fromkeys(["wait_ns", "read_bytes", "mismatches", "repeats", "build_ns", "first_call_ns"], 0)
    return Measured(**fields | {"peak_bytes": 0, "timer_ns": 40, "repeat_gain": None, "gpu": None} | changes)


def heat(*windows, **changes):
    fields = {"set": "s", "setting": Setting(mode="single"), "attempt": 1, "cores": [1], "wall_ns": 10**9}
    fields |= {"steal_ns": 0, "throttled_ns": 0, "reference_before": [10.0], "reference_after": [10.0]}
    fields["windows"] = [Window(decoder="a", process=i, measured=m) for i, m in enumerate(windows)]
    return Heat(**fields | changes)


def run(plan, measure, number=1, fits=None, decoders=None, machine=MACHINE):
    """A complete run, on the beacon b"", whose windows are `measure(decoder, process, attempt)`."""
    decoders, heats = decoders or list(plan.decoders), []
    randomness = schedule.run_randomness(b"", "local", number)
    for call in schedule.calls(schedule.contests(plan, decoders), plan.timing, randomness, 10.0, heats):
        windows = [Window(decoder=d, process=i, measured=measure(d, i, call.attempt)) for d, i in call.slots]
        heats.append(heat(windows=windows, set=call.contest.set, setting=call.contest.setting, attempt=call.attempt))
    fields = {"freeze": "", "host": "local", "number": number, "decoders": decoders, "machine": machine}
    return Run(RunHeader(**fields, session_reference=10.0, prescreen=[], fits=fits or {}), heats, complete=True)
