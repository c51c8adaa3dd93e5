"""Judging claims. A claim holds only if every one of its conditions does: an intersection-union test."""

from collections.abc import Iterator

from harness.registration.plan import Claim, Plan
from harness.stats import holm
from harness.verdicts import accuracy, speed, wording
from harness.verdicts.results import ClaimResult, Comparison, SpeedUp, Verdict
from harness.verdicts.tally import Pair, Tally

Finding = tuple[Verdict, str]
Compared = dict[tuple[str, Pair], Comparison | None]

_WORST_FIRST: list[Verdict] = ["fails", "not established", "holds"]


def judge(plan: Plan, tallies: dict[str, Tally], speedups: list[SpeedUp]) -> tuple[list[ClaimResult], list[Comparison]]:
    """Each claim's verdict, and the comparisons that they rest on."""
    log10_ps = {
        claim.name: max(
            accuracy.claim_log10_p(found) if found else 0.0
            for found in _compare(plan, tallies, claim, plan.alpha_of(claim)).values()
        )
        for claim in plan.claims
        if claim.accuracy
    }
    levels, adjusted = {claim.name: plan.alpha_of(claim) for claim in plan.claims}, dict[str, float]()
    for name, family in plan.families.items():
        members = [claim.name for claim in plan.claims if claim.family == name]
        ps = [log10_ps[member] for member in members]
        levels |= zip(members, holm.levels(ps, family.alpha), strict=True)
        adjusted |= zip(members, holm.adjusted_log10(ps), strict=True)

    results, comparisons = [], dict[Comparison, int]()
    for claim in plan.claims:
        compared = _compare(plan, tallies, claim, levels[claim.name]) if claim.accuracy else {}
        own = [comparisons.setdefault(found, len(comparisons)) for found in compared.values() if found]
        findings = [_accuracy(set_name, pair, found) for (set_name, pair), found in compared.items()]
        findings += _speed(plan, claim, speedups)
        findings.sort(key=lambda finding: _WORST_FIRST.index(finding[0]))
        results.append(
            ClaimResult(
                name=claim.name,
                verdict=findings[0][0],
                statement=statement(plan, claim),
                reasons=[reason for _, reason in findings],
                comparisons=own,
                family=claim.family,
                log10_p=log10_ps.get(claim.name),
                adjusted_log10_p=adjusted.get(claim.name),
            )
        )
    return results, list(comparisons)


def statement(plan: Plan, claim: Claim) -> str:
    against, parts = wording.listed(claim.against), []
    if claim.accuracy == "better":
        parts.append(f"fails less often than {against}")
    elif claim.margin:
        parts.append(f"is non-inferior to {against} within {100 * claim.margin:g} percentage points")
    if claim.faster:
        parts.append(
            f"is faster than {against}"
            if claim.faster == 1
            else f"is at least {claim.faster:g} times as fast as {against}"
        )
    subject = ("each of " if len(claim.candidate) > 1 else "") + wording.listed(claim.candidate)
    return f"{subject} {' and '.join(parts)} on {wording.listed(plan.sets_of(claim))}"


def _compare(plan: Plan, tallies: dict[str, Tally], claim: Claim, level: float) -> Compared:
    tables = {(name, pair): tallies[name].tables.get(pair) for name in plan.sets_of(claim) for pair in claim.pairs()}
    return {
        key: accuracy.comparison(plan, *key, table, level, claim) if table else None for key, table in tables.items()
    }


def _accuracy(set_name: str, pair: Pair, found: Comparison | None) -> Finding:
    subject = f"{set_name}: {pair[0]} against {pair[1]}"
    if found is None:
        return "not established", f"{subject}: the outcomes are missing; run qec-harness accuracy"
    if not found.only_candidate_fails + found.only_against_fails:
        return "not established", f"{subject}: inconclusive, since they fail on exactly the same shots"
    text = (
        f"{subject}: {found.outcome}, with {found.both_fail + found.only_candidate_fails:,} failures against "
        f"{found.both_fail + found.only_against_fails:,} in {found.shots:,} shots (p = {wording.p_value(found.log10_p)}"
    )
    if found.margin_log10_p is not None:
        text += f"; against the margin, p = {wording.p_value(found.margin_log10_p)}"
        text += ", approximate" if found.margin_method == "newcombe" else ""
    text += f"; level {found.alpha:.3g})"
    if found.outcome in ("better", "non-inferior"):
        return "holds", text
    return "fails" if found.outcome == "worse" and found.difference >= (found.margin or 0) else "not established", text


def _speed(plan: Plan, claim: Claim, speedups: list[SpeedUp]) -> Iterator[Finding]:
    if claim.faster is None:
        return
    known = {(s.set, s.candidate, s.against, s.mode, s.host, s.basis): s for s in speedups}
    for set_name in plan.sets_of(claim):
        for pair in claim.pairs():
            for mode, host, basis in plan.speed_conditions(claim, *pair):
                subject = f"{set_name}: {pair[0]} against {pair[1]}, {mode}, on {host}, {basis} basis"
                found = known.get((set_name, *pair, mode, host, basis))
                if found is None:
                    yield (
                        "not established",
                        f"{subject}: no complete run has accepted windows of both on one machine",
                    )
                    continue
                text = "; ".join(
                    [
                        f"{subject}: {wording.times(found.slowest_vs_fastest)}, slowest against fastest",
                        *found.flags,
                    ]
                )
                if speed.reaches(found.slowest_vs_fastest, claim.faster):
                    yield "holds", text
                elif speed.reaches(found.fastest_vs_slowest, claim.faster):
                    yield "not established", f"{text}; the processes fall on both sides of {claim.faster:g}x"
                else:
                    yield "fails", text
