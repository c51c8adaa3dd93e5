"""Times in pytest-benchmark's JSON, for `pytest-benchmark compare`. A round is one process's mean."""

from typing import Any

import numpy as np

from harness.verdicts.results import Results, Time


def export(results: Results) -> dict[str, Any]:
    origin, machine = results.provenance, results.timing_runs[0].machine
    return {
        "machine_info": {"node": results.timing_runs[0].host, "cpu": {"brand_raw": machine.cpu}},
        "commit_info": {"id": origin.commit if origin else "", "project": results.name},
        "benchmarks": [_benchmark(time) for time in results.times],
        "datetime": origin.round_time if origin else "",
        "version": "5.0.0",
    }


def _benchmark(time: Time) -> dict[str, Any]:
    group = f"{time.set}-{time.host}-{time.mode}" + (f"-{time.batch}" if time.mode == "batched" else "")
    name = f"{time.decoder}@{time.engine}" if time.engine else time.decoder
    seconds = np.array(time.us_per_shot) / 1e6
    mean, deviation = seconds.mean(), seconds.std(ddof=1) if len(seconds) > 1 else 0.0
    q1, median, q3 = np.quantile(seconds, [0.25, 0.5, 0.75])
    inside = seconds[np.abs(seconds - (q1 + q3) / 2) <= 2 * (q3 - q1) + 1e-18]
    far, outside = int((np.abs(seconds - mean) > deviation).sum()), len(seconds) - len(inside)
    floats = {"min": seconds.min(), "max": seconds.max(), "mean": mean, "stddev": deviation, "median": median}
    floats |= {"iqr": q3 - q1, "q1": q1, "q3": q3, "ld15iqr": inside.min(), "hd15iqr": inside.max()}
    floats |= {"ops": 1 / mean, "total": seconds.sum()}
    counts = {
        "rounds": len(seconds),
        "iterations": time.shots,
        "iqr_outliers": outside,
        "stddev_outliers": far,
    }
    return {
        "group": group,
        "name": f"{name}[{group}]",
        "fullname": f"{name}[{group}]",
        "params": {"set": time.set, "host": time.host, "mode": time.mode, "batch": time.batch},
        "param": group,
        "extra_info": {},
        "options": {},
        "stats": {key: float(value) for key, value in floats.items()}
        | counts
        | {"outliers": f"{far};{outside}", "data": seconds.tolist()},
    }
