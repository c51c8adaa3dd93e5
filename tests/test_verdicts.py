"""Claims, judged on constructed counts and windows."""

import json
import subprocess
import sys
import tomllib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.errors import Mismatch
from harness.records.timing import Fit
from harness.registration import plan_rules
from harness.registration.plan import Plan
from harness.report import benchmark, markdown
from harness.stats.paired import Table
from harness.timing import fit
from harness.verdicts import analysis, windows, wording
from harness.verdicts.tally import Tally
from tests import samples, shared
from tests.samples import MACHINE, measured

BASE = """
sets.s = { dem = "s.dem", shots = 100_000, rounds = 5 }
decoders.a = { use = "m:A", timing_shots.single = 100 }
decoders.b = { use = "pymatching", timing_shots.single = 100 }
decoders.c = { use = "m:C", timing_shots.single = 100 }
"""
TIMED = 'timing.modes = ["single"]\n'


def claim(body, name="one", against='"b"'):
    return f'[[claims]]\nname = "{name}"\ncandidate = "a"\nagainst = {against}\n{body}\n'


def plan_of(text):
    plan = Plan.model_validate(tomllib.loads(text))
    assert plan_rules.problems(plan) == []
    return plan


def judge(plan, counts=None, runs=(), references=None):
    tally = Tally(plan, "s")
    tally.tables = {("a", name): Table(100_000, *pair, 500) for name, pair in (counts or {}).items()}
    judged = [windows.judge(plan, references or {}, b"", run) for run in runs]
    return analysis.analyse(plan, analysis.Origin("x", "rehearsal", "a test"), {"s": tally}, judged)


BETTER, WITHIN = 'accuracy = "better"', 'accuracy = "non-inferior"\nmargin = 0.002'


@pytest.mark.parametrize(
    ("body", "counts", "outcome", "verdict"),
    [
        (BETTER, (100, 200), "better", "holds"),
        (BETTER, (200, 100), "worse", "fails"),
        (BETTER, (100, 130), "inconclusive", "not established"),
        (BETTER + "\nalpha = 0.1", (100, 130), "better", "holds"),
        (BETTER, (0, 0), "inconclusive", "not established"),
        (WITHIN, (0, 0), "inconclusive", "not established"),
        (WITHIN, (100, 200), "better", "holds"),
        (WITHIN, (110, 100), "non-inferior", "holds"),
        (WITHIN, (200, 100), "non-inferior", "holds"),
        (WITHIN + '\nmethod = "newcombe"', (110, 100), "non-inferior", "holds"),
        (WITHIN + '\nmethod = "newcombe"', (200, 100), "worse", "not established"),
        (WITHIN, (290, 100), "worse", "not established"),
        (WITHIN, (500, 100), "worse", "fails"),
        (WITHIN, (9000, 8900), "inconclusive", "not established"),
    ],
)
def test_outcomes_and_verdicts(body, counts, outcome, verdict):
    results = judge(plan_of(BASE + claim(body)), {"b": counts})
    assert (results.comparisons[0].outcome, results.claims[0].verdict) == (outcome, verdict)
    assert results.exit_status == {"holds": 0, "fails": 1, "not established": 3}[verdict]
    assert bool(results.notes) == (counts == (0, 0))


def test_the_published_non_inferiority_verdicts_match():
    data = shared.load("paper/statistics.json")
    rows = {row["id"]: row for row in data["comparisons"]}
    family = data["non_inferiority"]["cases"][0]["recorded"]["holm_level"]
    for case in data["non_inferiority"]["cases"]:
        row = rows[case["comparison"]]
        level = family if "holm_level" in case["recorded"] else 0.05 / 40
        plan = plan_of(
            BASE + claim(f'accuracy = "non-inferior"\nmethod = "newcombe"\nmargin = {case["margin"]}\nalpha = {level}')
        )
        table = Table(row["n"], row["only_a_fails"], row["only_b_fails"], row["both_fail"])
        found = analysis.accuracy.comparison(plan, "s", ("a", "b"), table, level, plan.claims[0])
        assert found.outcome == case["recorded"]["verdict"]


@pytest.mark.parametrize(
    ("second", "verdict"),
    [((10, 90), "holds"), ((50, 50), "not established"), ((90, 10), "fails"), (None, "not established")],
)
def test_a_claim_needs_every_one_of_its_comparisons(second, verdict):
    counts = {"b": (100, 200)} | ({"c": second} if second else {})
    assert judge(plan_of(BASE + claim(BETTER, against='["b", "c"]')), counts).claims[0].verdict == verdict


@pytest.mark.parametrize(
    ("second", "verdicts"),
    [((10, 90), ["holds"] * 2), ((50, 50), ["not established"] * 2), ((90, 10), ["not established", "fails"])],
)
def test_a_holm_family_steps_down(second, verdicts):
    body = BETTER + '\nfamily = "f"'
    plan = plan_of(BASE + "families.f.alpha = 0.05\n" + claim(body) + claim(body, "two", '"c"'))
    results = judge(plan, {"b": (100, 133), "c": second})  # p = 0.036 passes at 0.05, but not at 0.025
    assert [found.verdict for found in results.claims] == verdicts
    assert "Holm families" in markdown.report(results)


def steady(times, disturbed=()):
    def measure(decoder, process, attempt):
        ns = times.get(decoder, [1000] * 6)[process]
        return measured([ns] * 100, wait_ns=10**8 * ((decoder, attempt) in disturbed), gpu=samples.trace())

    return measure


@pytest.mark.parametrize(
    ("least", "baseline", "speed_up", "verdict"),
    [
        (2, [2400, 2500, 9000], 2.0, "holds"),
        (2, [2399, 2500, 9000], 1.999, "not established"),
        (2, [1900, 1950, 1999], 1.583, "fails"),
        (1, [1200, 1300, 1400], 1.0, "not established"),
    ],
)
def test_speed_is_judged_slowest_against_fastest_and_rounded_down(least, baseline, speed_up, verdict):
    plan = plan_of(BASE + TIMED + claim(f"faster = {least}"))
    results = judge(plan, runs=[samples.run(plan, steady({"a": [1000, 1200, 1100], "b": baseline}))])
    assert (results.speedups[0].slowest_vs_fastest, results.claims[0].verdict) == (speed_up, verdict)
    assert "1 time in 20" in markdown.report(results)


def test_a_disturbed_heat_is_replaced_at_most_twice_and_the_first_complete_run_decides():
    plan = plan_of(BASE + TIMED + claim("faster = 2"))
    times = {"b": [3000] * 3}
    twice, thrice = (samples.run(plan, steady(times, [("c", n + 1) for n in range(count)])) for count in (2, 3))
    results = judge(plan, runs=[twice])
    assert (results.claims[0].verdict, len(results.timing_runs[0].rejected), results.speedups[0].interleaved) == (
        "holds",
        18,
        True,
    )
    results = judge(plan, runs=[thrice, samples.run(plan, steady(times), number=2)])
    assert (results.claims[0].verdict, [run.decides for run in results.timing_runs]) == (
        "not established",
        [["a", "b", "c"], []],
    )
    assert "another process had the core" in results.notes[0]
    assert "stop other work" in results.notes[-1]


def test_a_decoder_that_fails_on_its_timing_shots_gets_no_new_ones():
    plan = plan_of(BASE + TIMED + claim("faster = 0.5"))
    run = samples.run(
        plan, lambda decoder, process, attempt: measured(mismatches=(decoder, process, attempt) == ("a", 1, 1))
    )
    results = judge(plan, runs=[run])
    assert (len(run.heats), results.claims[0].verdict) == (1, "not established")
    assert [(lost.decoder, lost.process) for lost in results.timing_runs[0].missing] == [("a", 1)]


def test_whole_windows_come_in_an_order_that_favours_nobody():
    plan = plan_of(BASE + TIMED + 'timing.profile = "paper"')
    runs = [samples.run(plan, steady({}), number, decoders=["a", "b"]) for number in range(400)]
    orders = Counter("".join(window.decoder for heat in run.heats for window in heat.windows) for run in runs)
    assert {len(run.heats) for run in runs} == {6}
    assert len(orders) == 20
    assert max(orders.values()) < 40
    runs[0].heats.reverse()
    with pytest.raises(Mismatch, match="heat 1: expected attempt 1"):
        judge(plan, runs=runs[:1])


def test_decoders_timed_apart_are_compared_only_on_one_machine():
    plan = plan_of(BASE + TIMED + claim("faster = 2"))
    first, times = samples.run(plan, steady({}), decoders=["a"]), steady({"b": [3000] * 3})
    [found] = judge(plan, runs=[first, samples.run(plan, times, 2, decoders=["b"])]).speedups
    assert (found.slowest_vs_fastest, found.interleaved) == (3, False)
    elsewhere = samples.run(plan, times, 2, decoders=["b"], machine=MACHINE.model_copy(update={"fingerprint": "other"}))
    assert judge(plan, runs=[first, elsewhere]).claims[0].verdict == "not established"


def test_tails_deadline_backlog_and_noise_floor():
    plan = plan_of(BASE + TIMED + 'timing.deadline_us = 5\ntiming.round_us = 1\ntiming.noise_floor = "a"\n')

    def measure(decoder, process, attempt):
        return measured([1000] * 50 + [20_000] * 2 + [1000] * 47 + [1000 + 1380 * process], failed=[0, 50])

    time = judge(plan, runs=[samples.run(plan, measure)]).times[0]
    assert (list(time.percentiles), time.percentiles["p50"].us, time.max_us) == (["p50"], 1, 20)
    assert (time.deadline.late, time.deadline.failures, time.deadline.shots) == (6, 9, 300)
    assert (time.backlog.most_rounds, time.backlog.final_rounds) == (30, 0)
    assert (time.self_speedup, time.us_per_round) == (1.009, pytest.approx(1.38 * 1.01 / 5))


def published_times(name):
    points = shared.load("paper/grace.json")["points"]
    reference = fit.load_reference("grace")
    assert [(p.d, p.p, p.us_per_round) for p in reference.points] == [
        (p["d"], p["p"], p["grace_us_per_round"]) for p in points
    ]
    return reference, [point["workstation_us_per_shot"][name] for point in points]


def test_the_published_fits_and_composite_times_match():
    fitted = fit.convert(*published_times("stage2"))
    factors = [fitted.own["pymatching"], fitted.own["pymatching-correlated"], fitted.factor(None)]
    assert [round(factor.value, 4) for factor in factors] == [1.4543, 1.5383, 1.5098]
    assert [round(factor.spread, 3) for factor in factors[:2]] == [0.400, 0.146]
    d9 = shared.load("paper/timing/speedups.json")["composite_d9"]
    factor = fit.convert(*published_times("d9_session")).factor(None).value
    assert max(d9["gpu_us"]) + factor * max(d9["cpu_us"]) + 1.1 == pytest.approx(d9["recorded_us"], rel=1e-12)


def fit_with(factors, machine=MACHINE):
    reference, heats = fit.load_reference("grace"), []
    for i, point in enumerate(reference.points):
        slowest = 1000 * point.us_per_round * point.d / factors[i % len(factors)]
        found = [
            samples.Window(decoder=point.decoder, process=n, measured=measured([round(slowest) - n])) for n in range(3)
        ]
        heats.append(samples.heat(windows=found, set=f"d{point.d}-p{point.p}"))
    return Fit(machine=machine, reference=reference, session_reference=10, heats=heats)


def test_the_basis_converts_cpu_time_only_and_flags_what_hangs_on_it():
    plan = plan_of(
        BASE.replace('"m:A"', '"m:A", gpu = true')
        + TIMED
        + 'timing.bases = ["grace"]\n'
        + claim("faster = 1", against='["b"]')
    )
    fitted, times = fit_with([1.125, 2.0]), steady({"b": [800] * 3})
    results = judge(
        plan, runs=[samples.run(plan, times, fits={"grace": fitted})], references={"grace": fitted.reference}
    )
    raw, grace = results.speedups
    assert (raw.slowest_vs_fastest, raw.flags, grace.slowest_vs_fastest) == (
        0.8,
        ["not interleaved"],
        pytest.approx(1.2, abs=0.002),
    )
    assert [flag.split(" changes")[0] for flag in grace.flags[:2]] == ["the basis", "a factor within the fit's spread"]
    assert [time.factors["grace"] for time in results.times] == pytest.approx([1, 1.5, 1.5], abs=0.001)
    assert results.claims[0].verdict == "fails"
    assert "converted to grace" in markdown.report(results)
    foreign = fit_with([1.125, 2.0], MACHINE.model_copy(update={"fingerprint": "other"}))
    with pytest.raises(Mismatch, match="found one of other"):
        judge(plan, runs=[samples.run(plan, times, fits={"grace": foreign})], references={"grace": fitted.reference})


def test_pytest_benchmark_opens_the_export(tmp_path):
    plan = plan_of(BASE + TIMED)
    results = judge(plan, runs=[samples.run(plan, steady({"a": [1234, 1300, 1400]}))])
    (tmp_path / "benchmark.json").write_text(json.dumps(benchmark.export(results)))
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "benchmark.json"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert all(part in shown for part in ("a[s-local-single]", "1.2340"))


def test_users_text_stays_text_in_markdown():
    title = "<b>x</b> | *y* `z` [a](b) ![c](d) _e_ my_name &amp; \\ ~~f~~ #"
    report = markdown.report(judge(plan_of(f"title = '{title}'\n" + BASE)))
    heading = MarkdownIt("commonmark").enable("strikethrough").parse(report)[1]
    assert [(token.type, token.content) for token in heading.children] == [("text", title)]


@given(st.floats(1e-3, 1e5))
def test_a_speed_up_is_never_rounded_up(value):
    assert 0.99 * value <= float(wording.times(value)[:-1].replace(",", "")) <= value * (1 + 1e-11)


@pytest.mark.parametrize(
    ("log10_p", "text"),
    [(0, "1"), (-1.6, "0.026"), (-3844.0084, "9.9e-3845"), (-5.00001, "1.0e-5"), (-3e7, "1.0e-30000000")],
)
def test_a_p_value_is_rounded_up_at_any_size(log10_p, text):
    assert wording.p_value(log10_p) == text
