"""Each rule that rejects a window, on recorded or constructed samples."""

import csv

import pytest

from harness.records.timing import GpuSample, Prescreen
from harness.registration.plan_timing import GpuRules, Timing
from harness.timing import host
from harness.timing.acceptance import gpu_rejections, prescreen_rejections, rejections, unknown_probes
from tests import shared
from tests.samples import heat, measured, trace
from tests.studies import write

SHARED, PAPER, STRICT = Timing(), Timing(profile="paper"), GpuRules(profile="strict")


@pytest.mark.parametrize(
    ("window", "expected", "rejects_rival"),
    [
        ({"wait_ns": 40_000_000}, "another process had the core for 4.0%", True),
        ({"mismatches": 1}, "1 of its 100 timed answers differ", False),
        ({"allowed_cores": [0, 1]}, "on cores [0]", False),
        ({"cpu_ns": 1_900_000_000}, "1.90 cores at once", False),
        ({"repeat_gain": 12.0, "repeats": 30}, "caches answers", False),
        ({"read_bytes": 4096}, "4,096 bytes from disk", False),
        ({"gpu": trace(reasons=0x8)}, "hardware slowdown", False),
    ],
)
def test_what_a_window_records_can_reject_it(window, expected, rejects_rival):
    [reason], rival = rejections(heat(measured(**window), measured()), SHARED, 10)
    assert expected in reason
    assert bool(rival) == rejects_rival


@pytest.mark.parametrize(
    "window",
    [
        {},
        {"wait_ns": 20_000_000},
        {"repeat_gain": 12.0, "repeats": 1},
        {"repeat_gain": 1.5, "repeats": 90},
        {"gpu": trace()},
    ],
)
def test_windows_within_the_limits_count(window):
    assert rejections(heat(measured(**window), steal_ns=60_000_000), SHARED, 10) == [[]]


@pytest.mark.parametrize(
    ("host_saw", "expected", "profiles"),
    [
        ({"steal_ns": 80_000_000}, "hypervisor took 8.0%", [SHARED]),
        ({"throttled_ns": 1_000_000}, "CPU quota", [SHARED, PAPER]),
        ({"reference_before": [11.1]}, "1.11 times its usual time before", [PAPER]),
        ({"reference_after": [9.5, 10.2]}, "1.07-fold between cores after", [PAPER]),
    ],
)
def test_what_the_host_records_rejects_by_profile(host_saw, expected, profiles):
    for rules in (SHARED, PAPER):
        [reasons] = rejections(heat(measured(), **host_saw), rules, 10)
        assert [expected in reason for reason in reasons] == [True] * (rules in profiles)


def test_a_missing_probe_is_unknown_and_never_clean():
    assert unknown_probes(heat(measured(gpu=trace()))) == set()
    blind = trace(reasons=None, processes=[None], throttled_ns={})
    lacking = heat(measured(wait_ns=None, allowed_cores=None, gpu=blind), cores=None, steal_ns=None)
    assert rejections(lacking, SHARED, 10) == [[]]
    assert unknown_probes(lacking) > {"pinning", "steal", "run-queue wait", "GPU clock events", "GPU processes"}


def test_the_papers_recorded_cpu_window_is_accepted():
    data = shared.load("paper/timing/cpu_window.json")
    segments = {f"reference_{when}": data[when]["us_per_shot"] for when in ("before", "after")}
    recorded = heat(measured(read_bytes=data["own_read_bytes"]), **segments)
    assert (rejections(recorded, PAPER, data["session_reference_us"]) == [[]]) == data["release_accepted"]
    assert rejections(recorded, PAPER, data["session_reference_us"] / 1.09) != [[]]


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (trace(reasons=0x8), "hardware slowdown"),
        (trace(reasons=0x10), "sync boost"),
        (trace(reasons=0x20), "software thermal slowdown"),
        (trace(reasons=0x40), "hardware thermal slowdown"),
        (trace(reasons=0x80), "hardware power brake"),
        (trace(reasons=0x100), "display clock"),
        (trace(reasons=0x800), "reason 0x800"),
        (trace(throttled_ns={"hardware thermal slowdown": 5}), "hardware thermal slowdown"),
        (trace(limit=600_000), "lowered to 600 W"),
        (trace(processes=[[], [7], [7, 8], [7]]), "another process"),
        (trace(processes=[[], [7], [8]]), "another process"),
        (trace(processes=[[], [0, 0]]), "another process"),
        (trace(processes=[[8], [8]]), "another process"),
        (trace([1980] * 9 + [1781]), "fell to 1781 of 1980"),
        (trace([]), "not sampled"),
        (trace(seconds=2.0), "unsampled for 1.10 s"),
        (
            trace(samples=[GpuSample(seconds=1.5, sm_mhz=1980, reasons=0, power_limit_mw=None)], seconds=1.6),
            "for 1.50 s",
        ),
    ],
)
def test_each_gpu_rule_rejects(samples, expected):
    for rules in (GpuRules(), STRICT):
        [reason] = gpu_rejections(samples, rules)
        assert expected in reason


@pytest.mark.parametrize(
    "samples",
    [
        trace([1400] * 5, reasons=0x4),
        trace(reasons=0x2),
        trace([1800] * 5),
        trace(throttled_ns={"software power cap": 5}),
    ],
)
def test_only_the_strict_rules_reject_a_cards_own_limits(samples):
    assert not list(gpu_rejections(samples, GpuRules()))
    assert list(gpu_rejections(samples, STRICT))


def test_the_papers_recorded_gpu_windows_get_their_verdicts():
    for window in shared.load("paper/timing/gpu_windows.json")["windows"]:
        clocks = sorted(int(mhz) for mhz, count in window["sm_mhz_histogram"].items() for _ in range(count))
        # Only summaries were published. Samples are spread evenly, and the capped ones are the slowest.
        step, limit = window["seconds"] / len(clocks), window["power_limit_w"] * 1000
        samples = [
            GpuSample(
                seconds=i * step, sm_mhz=mhz, reasons=0x4 * (i < window["samples_power_capped"]), power_limit_mw=limit
            )
            for i, mhz in enumerate(clocks)
        ]
        recorded = trace(
            samples=samples,
            seconds=window["seconds"],
            max_sm_mhz=window["max_sm_mhz"],
            default_power_limit_mw=window["default_power_limit_w"] * 1000,
            processes=[[], [1, 2] if "two process ids" in window["why"] else [1]],
        )
        assert (not list(gpu_rejections(recorded, GpuRules()))) == window["release_accepted"], window["why"]


def test_the_papers_recorded_prescreens_get_their_verdicts():
    for check in shared.load("paper/timing/gpu_windows.json")["prescreens"]:
        rows = list(csv.DictReader(shared.path(f"paper/timing/{check['file']}").read_text().splitlines()))
        samples = [
            GpuSample(seconds=0, sm_mhz=r["sm_mhz"], reasons=int(r["reasons"], 16), power_limit_mw=None) for r in rows
        ]
        recorded = Prescreen(used_bytes=0, trace=trace(samples=samples, max_sm_mhz=rows[0]["max_sm_mhz"]))
        assert (not list(prescreen_rejections(recorded, GpuRules()))) == check["release_accepted"]
        assert not list(prescreen_rejections(recorded, GpuRules(prescreen_clock=0.95)))


def test_the_prescreen_wants_an_empty_card():
    assert list(prescreen_rejections(Prescreen(used_bytes=2**26, trace=trace()), GpuRules())) == [
        "64 MiB were in use on the idle card"
    ]


@pytest.mark.parametrize(
    ("membership", "stats", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.stat": "throttled_usec 2", "a/cpu.stat": "usage_usec 9\nthrottled_usec 3"}, 5000),
        ("3:cpuset:/\n2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.stat": "nr_throttled 1\nthrottled_time 7"}, 7),
        ("0::/", {"cpu.stat": "usage_usec 9"}, None),
    ],
)
def test_throttling_is_read_from_either_cgroup_version_and_its_ancestors(tmp_path, membership, stats, expected):
    write(tmp_path, stats | {"membership": membership})
    assert host.throttled_ns(tmp_path, tmp_path / "membership") == expected


def test_cores_are_chosen_from_the_inherited_set_one_per_physical_core(tmp_path, monkeypatch):
    write(tmp_path, {f"cpu{n}/topology/thread_siblings_list": f"{900 + n % 4},{904 + n % 4}" for n in range(900, 908)})
    monkeypatch.setattr(host, "_CPUS", str(tmp_path))
    monkeypatch.setattr(host, "available_cores", lambda: [900, 901, 903, 905, 907])
    assert host.choose_cores(3) == [903, 901, 900]
    with pytest.raises(host.HarnessError, match="needs 4 physical cores"):
        host.choose_cores(4)
