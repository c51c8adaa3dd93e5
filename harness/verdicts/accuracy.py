"""From counts to paired comparisons."""

import math

from harness.registration.plan import Claim, Plan
from harness.stats import margin, sequential
from harness.stats.binomial import normal_quantile, wilson
from harness.stats.paired import Table, mcnemar_log10, newcombe
from harness.verdicts.results import Comparison, DecoderResult, Outcome, SetResult
from harness.verdicts.tally import Pair, Tally

Z95 = normal_quantile(0.025)


def set_result(plan: Plan, set_name: str, tally: Tally) -> SetResult:
    decoders = {
        name: DecoderResult(
            shots=shots,
            failures=tally.failures[name],
            gave_up=tally.gave_up[name],
            rate=tally.failures[name] / shots,
            interval=wilson(tally.failures[name], shots, Z95),
        )
        for name in plan.decoders
        if (shots := tally.read[name])
    }
    planned = plan.sets[set_name]
    return SetResult(shots=tally.shots, planned_shots=planned.shots, sampler=planned.sampler or "", decoders=decoders)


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
