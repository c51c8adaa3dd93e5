"""From counts to paired comparisons."""

import math

from harness.codes.shape import Shape
from harness.registration.plan import Claim, Plan
from harness.stats import margin, sequential
from harness.stats.binomial import normal_quantile, wilson
from harness.stats.paired import Table, mcnemar_log10, newcombe
from harness.stats.rounds import per_round
from harness.verdicts import scaling
from harness.verdicts.results import Comparison, DecoderResult, Outcome, SetResult
from harness.verdicts.tally import Pair, Tally

Z95 = normal_quantile(0.025)


def set_result(plan: Plan, set_name: str, tally: Tally, shape: Shape | None) -> SetResult:
    planned, decoders = plan.sets[set_name], {}
    observables = shape.observables if shape else None
    for name in (name for name in plan.decoders if tally.read[name]):
        shots, failures = tally.read[name], tally.failures[name]
        limits = scaling.round_interval(failures, shots, Z95, planned.rounds, observables)
        decoders[name] = DecoderResult(
            shots=shots,
            failures=failures,
            gave_up=tally.gave_up[name],
            discarded=min(tally.shots, plan.limit(name, set_name)) - shots,
            rate=failures / shots,
            interval=wilson(failures, shots, Z95),
            per_round=per_round(failures / shots, planned.rounds or 1, observables or 1) if limits else None,
            per_round_interval=limits,
        )
    return SetResult(
        shots=tally.shots,
        planned_shots=planned.shots,
        discarded=tally.discarded,
        sampler="recorded" if planned.recorded else planned.sampler or "",
        detectors=shape.detectors if shape else None,
        observables=observables,
        qubits=shape.qubits if shape else None,
        rounds=planned.rounds,
        distance=planned.distance,
        p=planned.p,
        series=f"{planned.generate.code}, {planned.generate.noise} noise" if planned.generate else "",
        decoders=decoders,
    )


def comparison(plan: Plan, set_name: str, pair: Pair, table: Table, alpha: float, claim: Claim | None) -> Comparison:
    anytime = plan.sets[set_name].sequential
    if anytime:
        log10_p = min(0.0, float(sequential.log10_p(table.only_candidate, table.only_against)))
        low, high = sequential.interval(table, alpha)
    else:
        log10_p, (low, high) = mcnemar_log10(table), newcombe(table, alpha)
    significant = log10_p < math.log10(alpha)
    outcome: Outcome = "better" if significant and high < 0 else "worse" if significant and low > 0 else "inconclusive"
    allowed, method = (claim.margin, claim.method) if claim and claim.margin else (None, None)
    margin_log10_p = bound = None
    if allowed:
        if method == "exact":
            margin_log10_p, bound = margin.exact_log10(table, allowed), margin.upper_bound(table, alpha)
        else:
            margin_log10_p, bound = margin.newcombe_log10(table, allowed), newcombe(table, 2 * alpha)[1]
        if not table.discordant:  # two decoders that never disagree are more often a mistake than a result
            margin_log10_p = 0.0
        overruled = outcome == "better" or (outcome == "worse" and method == "newcombe")
        if margin_log10_p < math.log10(alpha) and not overruled:
            outcome = "non-inferior"
    return Comparison(
        set=set_name,
        candidate=pair[0],
        against=pair[1],
        shots=table.shots,
        only_candidate_fails=table.only_candidate,
        only_against_fails=table.only_against,
        both_fail=table.both,
        difference=table.difference,
        test="sequential" if anytime else "mcnemar",
        alpha=alpha,
        p_value=10**log10_p,
        log10_p=log10_p,
        interval=(low, high),
        outcome=outcome,
        margin=allowed,
        margin_method=method,
        margin_log10_p=margin_log10_p,
        upper_bound=bound,
    )


def claim_log10_p(found: Comparison) -> float:
    """The p-value for what the claim says. A difference in the wrong direction is no evidence for it."""
    better = found.log10_p if found.difference < 0 else 0.0
    return better if found.margin_log10_p is None else min(better, found.margin_log10_p)
