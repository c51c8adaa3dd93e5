import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.stats import binomial, conversion, holm, latency, margin, power, sequential
from harness.stats.paired import Table, mcnemar_log10, newcombe, newcombe_at
from tests import shared

COUNTS = st.integers(0, 3000)
TABLES = st.builds(lambda a, b, c, d: Table(a + b + c + d + 1, a, b, c), COUNTS, COUNTS, COUNTS, COUNTS)


def published():
    data = shared.load("paper/statistics.json")
    tables = {
        row["id"]: Table(row["n"], row["only_a_fails"], row["only_b_fails"], row["both_fail"])
        for row in data["comparisons"]
    }
    return data, tables


def test_every_published_comparison_matches():
    data, tables = published()
    assert len(tables) == 27
    for row in data["comparisons"]:
        log10_p, (low, high) = mcnemar_log10(tables[row["id"]]), row["recorded"]["interval"]
        assert log10_p == pytest.approx(row["recomputed"]["log10_p_exact"], abs=4e-10, rel=0)
        if row["recorded"]["p"] > 1e-300:
            assert 10**log10_p == pytest.approx(row["recorded"]["p"], rel=1e-9, abs=0)
        assert newcombe(tables[row["id"]], row["alpha"]) == pytest.approx((low, high), abs=1e-7 * (high - low))


def test_the_published_holm_family_matches():
    data, tables = published()
    adjusted = holm.adjusted_log10([mcnemar_log10(tables[name]) for name in data["holm"]["members"]])
    assert [10**p for p in adjusted] == pytest.approx(data["holm"]["adjusted_recorded"], rel=1e-9, abs=0)


def test_the_published_non_inferiority_cases_match():
    data, tables = published()
    for case in data["non_inferiority"]["cases"]:
        table, recorded = tables[case["comparison"]], case["recorded"]
        assert 10 ** margin.newcombe_log10(table, case["margin"]) == pytest.approx(recorded["p"], rel=1e-9, abs=0)
        if "holm_level" in recorded:
            limits = newcombe_at(table, binomial.normal_quantile(recorded["holm_level"]))
            assert limits == pytest.approx(recorded["interval_at_holm_level"], rel=1e-7, abs=0)


@given(COUNTS, COUNTS)
def test_mcnemar_equals_integer_arithmetic(a, b):
    p = min(1, Fraction(2 * sum(math.comb(a + b, k) for k in range(min(a, b) + 1)), 2 ** (a + b)))
    exact = math.log10(p.numerator) - math.log10(p.denominator)
    assert mcnemar_log10(Table(10_000, a, b, 0)) == pytest.approx(exact, abs=1e-9)


@given(TABLES)
def test_intervals_hold_the_estimate_and_mirror(table):
    mirrored = Table(table.shots, table.only_against, table.only_candidate, table.both)
    for interval in (newcombe, sequential.interval):
        low, high = interval(table, 0.05)
        assert -1 - 1e-12 <= low <= table.difference <= high <= 1 + 1e-12
        assert interval(mirrored, 0.05) == pytest.approx((-high, -low), abs=1e-9)


@given(TABLES)
def test_the_sequential_test_and_its_interval_agree(table):
    low, high = sequential.interval(table, 0.05)
    assert (sequential.log10_p(table.only_candidate, table.only_against) < math.log10(0.05)) == (low > 0 or high < 0)


@given(TABLES, st.floats(1e-4, 0.2))
def test_the_margin_test_and_its_bound_agree(table, allowed):
    assert (margin.exact_log10(table, allowed) < math.log10(0.025)) == (margin.upper_bound(table, 0.025) < allowed)


@given(COUNTS, COUNTS)
def test_wilson_equals_scipys(failures, others):
    expected = stats.binomtest(failures, failures + others + 1).proportion_ci(0.95, "wilson")
    assert binomial.wilson(failures, failures + others + 1, binomial.normal_quantile(0.025)) == pytest.approx(expected)


@given(st.lists(st.floats(-4, 0), min_size=1, max_size=8))
def test_holm_levels_and_adjusted_values_reject_alike(ps):
    by_level = [p < math.log10(level) for p, level in zip(ps, holm.levels(ps, 0.05), strict=True)]
    assert by_level == [p < math.log10(0.05) for p in holm.adjusted_log10(ps)]


def simulated(seed, shots, only_candidate, only_against, runs):
    shares = [only_candidate, only_against, 1 - only_candidate - only_against]
    return [Table(shots, int(a), int(b), 0) for a, b, _ in np.random.default_rng(seed).multinomial(shots, shares, runs)]


def at_most(level, runs):
    """The level plus three standard errors of a simulation."""
    return level + 3 * math.sqrt(level * (1 - level) / runs)


@pytest.mark.parametrize("rate", [1e-4, 1e-3, 0.1])
def test_mcnemar_keeps_its_level(rate):
    rejected = [mcnemar_log10(t) < math.log10(0.05) for t in simulated(1, 100_000, rate, rate, 20_000)]
    assert 0.01 < np.mean(rejected) <= at_most(0.05, 20_000)


@pytest.mark.parametrize(("against", "allowed"), [(0, 5e-5), (1e-5, 1e-4), (1e-3, 1e-4), (0.02, 1e-3), (1e-4, 0.01)])
def test_the_default_margin_test_keeps_its_level(against, allowed):
    tables = simulated(2, 100_000, against + allowed, against, 20_000)
    assert np.mean([margin.upper_bound(t, 0.025) < allowed for t in tables]) <= 0.025


def test_holm_keeps_the_familywise_level():
    ps = np.reshape([mcnemar_log10(t) for t in simulated(3, 100_000, 0.05, 0.05, 40_000)], (-1, 5))
    assert np.mean(ps.min(axis=1) < math.log10(0.05)) > 0.15
    assert np.mean([min(holm.adjusted_log10(row)) < math.log10(0.05) for row in ps]) <= at_most(0.05, len(ps))


def test_the_sequential_test_keeps_its_level_where_peeking_does_not():
    counts = np.random.default_rng(4).multinomial(1000, [0.005, 0.005, 0.99], (2000, 500)).cumsum(axis=1)
    a, b = counts[..., 0], counts[..., 1]
    assert 0.01 < (sequential.log10_p(a, b) < math.log10(0.05)).any(axis=1).mean() <= 0.05
    assert (2 * stats.binom.cdf(np.minimum(a, b), a + b, 0.5) < 0.05).any(axis=1).mean() > 0.25


def test_the_confidence_sequence_covers_at_all_times():
    counts = np.random.default_rng(5).multinomial(2000, [0.004, 0.007, 0.989], (200, 20)).cumsum(axis=1)
    limits = np.array(
        [[sequential.interval(Table(sum(c), c[0], c[1], 0), 0.1) for c in run] for run in counts.tolist()]
    )
    assert ((limits[..., 0] > -0.003) | (limits[..., 1] < -0.003)).any(axis=1).mean() <= 0.1


@pytest.mark.parametrize(("rates", "allowed"), [((0.004, 0.008), None), ((1e-5, 1e-4), None), ((0.003, 0.003), 1e-3)])
def test_planned_power_is_met_without_waste(rates, allowed):
    shots = power.shots_needed(power.Rates(*rates), 0.9, 0.025, allowed)
    tables = simulated(6, shots, *rates, 20_000)
    if allowed:
        shown = [margin.upper_bound(t, 0.025) < allowed for t in tables]
    else:
        shown = [mcnemar_log10(t) < math.log10(0.025) and newcombe(t, 0.025)[1] < 0 for t in tables]
    assert 1 - at_most(0.1, 20_000) <= np.mean(shown) < 0.92


def test_the_planned_cap_gives_the_sequential_design_its_power():
    rates = power.Rates(0.004, 0.006)
    cap = power.sequential_cap(rates, 0.9, 0.025, 500)
    assert 1.3 < cap / power.shots_needed(rates, 0.9, 0.025) < 2
    counts = np.random.default_rng(7).multinomial(500, [0.004, 0.006, 0.99], (5000, cap // 500)).cumsum(axis=1)
    assert (sequential.log10_p(counts[..., 0], counts[..., 1]) < math.log10(0.025)).any(axis=1).mean() >= 0.9


def test_no_number_of_shots_shows_a_false_claim():
    assert power.shots_needed(power.Rates(0.01, 0.005), 0.9, 0.025) is None
    assert power.shots_needed(power.Rates(0, 0), 0.9, 0.025) is None


def test_percentile_intervals_cover_and_need_enough_shots():
    rng = np.random.default_rng(8)
    limits = np.array([latency.percentile(np.sort(rng.integers(0, 10**6, 1000)), 0.99)[1:] for _ in range(2000)])
    assert 0.95 <= np.mean((limits[:, 0] <= 990_000) & (limits[:, 1] >= 990_000)) < 0.99
    assert latency.percentile(np.arange(3687), 0.999) is None
    assert latency.percentile(np.arange(3688), 0.999)[2] == 3687


@given(st.lists(st.integers(0, 30), min_size=1))
def test_waits_equal_a_simulated_queue(latencies):
    expected = [0]
    for time in latencies[:-1]:
        expected.append(max(0, expected[-1] + time - 10))
    assert latency.waits(np.array(latencies), 10).tolist() == expected


def test_the_published_speed_ups_match():
    for row in shared.load("paper/timing/speedups.json")["cascade_h100"]["rows"]:
        ours = latency.speed_up(row["candidate_us"], row["baseline_us"])
        assert ours.slowest_vs_fastest == pytest.approx(row["recomputed"]["speedup"], rel=1e-12)
        assert (round(ours.slowest_vs_fastest, 2), round(ours.mean, 2)) == tuple(row["paper"].values())
        assert ours.chance == 1 / 20


def test_factors_that_disagree_stay_separate():
    fitted = conversion.fit({"plain": [1.0, 1.1], "correlated": [4.0, 4.4]})
    assert not fitted.use_common
    assert fitted.factor("plain").value == pytest.approx(1.1**0.5)
    assert fitted.factor(None).value == pytest.approx(2 * 1.1**0.5)
