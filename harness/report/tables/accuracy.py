"""Tables of failures and their comparisons."""

from decimal import ROUND_CEILING, ROUND_FLOOR

from harness.report.tables.model import Table, place
from harness.verdicts import wording
from harness.verdicts.results import Comparison, Results
from harness.verdicts.wording import number, percent, percent_interval


def failures(results: Results) -> Table:
    rows = [
        place(results, set_name)
        | {
            "decoder": name,
            "shots": f"{found.shots:,}",
            "discarded": f"{found.discarded:,}" if found.discarded else "",
            "failures": f"{found.failures:,}",
            "gave up": f"{found.gave_up:,}" if found.gave_up else "",
            "rate": percent(found.rate),
            "95% interval": percent_interval(*found.interval),
        }
        for set_name, shots in results.sets.items()
        for name, found in shots.decoders.items()
    ]
    note = "A shot fails if any observable is wrong, or the decoder gives up. Wilson intervals."
    if any(shots.discarded for shots in results.sets.values()):
        note += " Shots are those that post-selection keeps."
    for name, shots in results.sets.items():
        if 0 < shots.shots < shots.planned_shots:
            note += f" {name} stopped early, by its sequential test, which its Wilson intervals do not allow for."
    return Table("Failures", rows, note, "failures")


def comparisons(results: Results) -> Table:
    def margin(c: Comparison) -> str:
        if c.margin is None or c.upper_bound is None:
            return ""
        return f"{percent(c.upper_bound)} vs {percent(c.margin)}" + (
            " (approximate)" if c.margin_method == "newcombe" else ""
        )

    mixed = len({c.alpha for c in results.comparisons}) > 1
    rows = [
        place(results, c.set)
        | {
            "A": c.candidate,
            "B": c.against,
            "only A fails": f"{c.only_candidate_fails:,}",
            "only B fails": f"{c.only_against_fails:,}",
            "interval of A - B": percent_interval(*c.interval),
            "bound vs margin": margin(c),
            "p": wording.p_value(c.log10_p),
            "level": f"{c.alpha:.3g}" if mixed else "",
            "A is": c.outcome,
        }
        for c in results.comparisons
    ]
    methods = {
        "mcnemar": "Exact McNemar test and Newcombe's interval",
        "sequential": "Anytime-valid test and confidence sequence",
    }
    levels = {test: sorted({c.alpha for c in results.comparisons if c.test == test}) for test in methods}
    used = [
        f"{methods[test]}, two-sided at {' or '.join(f'{level:.3g}' for level in own)}."
        for test, own in levels.items()
        if own
    ]
    return Table("Paired comparisons", rows, " ".join(used), "comparisons")


def families(results: Results) -> Table:
    rows = [
        {
            "family": c.family,
            "claim": c.name,
            "p": wording.p_value(c.log10_p),
            "adjusted p": wording.p_value(c.adjusted_log10_p),
        }
        for c in results.claims
        if c.family and c.log10_p is not None and c.adjusted_log10_p is not None
    ]
    return Table("Holm families", rows, "A claim's p-value is the largest among its comparisons.", "families")


def differences(results: Results) -> Table:
    rows = [
        {"claim": claim.name}
        | place(results, c.set)
        | {
            "A vs B": f"{c.candidate} vs {c.against}",
            "A - B": number(1e6 * c.difference, ROUND_CEILING),
            "interval": wording.interval(1e6 * c.interval[0], 1e6 * c.interval[1]),
            "confidence": f"{100 * (1 - c.alpha):.4g}%",
            "claim's adjusted p": wording.p_value(log10_p),
            "outcome": c.outcome,
        }
        for claim in results.claims
        if (log10_p := claim.log10_p if claim.adjusted_log10_p is None else claim.adjusted_log10_p) is not None
        for c in (results.comparisons[i] for i in claim.comparisons)
    ]
    note = (
        "Failures in a million shots, rounded against A. A claim's p is the largest among its comparisons, "
        "adjusted by Holm's procedure if it is in a family."
    )
    return Table("Paired differences", rows, note, "differences")


def per_round(results: Results) -> Table:
    rows = [
        place(results, set_name)
        | {"decoder": name, "rounds": str(shots.rounds)}
        | (
            {"rate a round": percent(found.per_round), "95% interval": percent_interval(*found.per_round_interval)}
            if found.per_round is not None and found.per_round_interval
            else {"rate a round": "saturated"}
        )
        for set_name, shots in results.sets.items()
        for name, found in shots.decoders.items()
        if shots.rounds and shots.observables
    ]
    note = (
        "From the rate P of a shot with r rounds and k observables, as if each observable flipped independently in "
        "each round: f = 1 - (1 - P)^(1/k), e = (1 - (1 - 2f)^(1/r)) / 2, and the rate is 1 - (1 - e)^k. The limits "
        "are Wilson's, carried through. Tests use the rate of a shot."
    )
    return Table("Failures a round", rows, note, "per-round")


def suppression(results: Results) -> Table:
    rows = [
        {
            "decoder": s.decoder,
            "p": f"{s.p:g}",
            "d": f"{results.sets[s.smaller].distance} to {results.sets[s.larger].distance}",
            "Λ": "" if s.factor is None else number(s.factor, ROUND_FLOOR),
            "95% interval": f"at least {number(s.low, ROUND_FLOOR)}"
            if s.high is None
            else wording.interval(s.low, s.high),
        }
        for s in results.suppression
        if s.low
    ]
    note = (
        "Λ = (rate a round at d / rate a round at d')^(2 / (d' - d)). The limits combine the two rates' 97.5% Wilson "
        "limits. Where the smaller code never failed, there is no bound and no row."
    )
    return Table("Suppression factor", rows, note, "suppression")
