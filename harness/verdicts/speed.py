"""Speed-ups, slowest against fastest, on each host and basis."""

import itertools
from collections.abc import Iterator

from harness.registration.plan_timing import RAW, Timing
from harness.stats import latency
from harness.verdicts import wording
from harness.verdicts.results import SpeedUp
from harness.verdicts.tally import Pair, reported_pairs
from harness.verdicts.terms import Clock, Term, total

DIGITS = 4


def reaches(speed_up: float, least: float) -> bool:
    """Merely faster is a strict inequality."""
    return speed_up > 1 if least == 1 else speed_up >= least


def speedups(clock: Clock) -> Iterator[SpeedUp]:
    plan, timing = clock.plan, clock.plan.timing or Timing()
    for setting, host, pair in itertools.product(timing.claimed(), plan.hosts, reported_pairs(plan, clock.set)):
        if not all(host in plan.clocked_on(name) and plan.timed_in(name, setting.mode) for name in pair):
            continue
        raw: float | None = None
        for basis in [RAW, *timing.bases]:
            candidate, against = (clock.best(setting, name, host, basis) for name in pair)
            if not candidate or not against or not _on_one_machine(candidate + against):
                continue
            found = latency.speed_up(total(candidate, basis), total(against, basis))
            raw = found.slowest_vs_fastest if basis == RAW else raw
            interleaved = len({(id(term.judged), w.heat) for term in candidate + against for w in term.windows}) == 1
            flags = [] if basis == RAW else list(_sensitivities(clock, pair, candidate, against, basis, raw))
            flags += [f"{term.label} is its fastest engine" for term in candidate + against if "@" in term.label]
            flags += [
                f"{name} is a sum of parts" for name, terms in zip(pair, (candidate, against), strict=True) if terms[1:]
            ]
            yield SpeedUp(
                set=clock.set,
                candidate=pair[0],
                against=pair[1],
                mode=setting.mode,
                host=host,
                basis=basis,
                slowest_vs_fastest=wording.round_down(found.slowest_vs_fastest, DIGITS),
                mean=wording.round_down(found.mean, DIGITS),
                fastest_vs_slowest=found.fastest_vs_slowest,
                chance=found.chance,
                interleaved=interleaved,
                flags=flags + ["not interleaved"] * (not interleaved),
            )


def _on_one_machine(terms: list[Term]) -> bool:
    """Two runs under one host's name may have been made on different machines."""
    headers = [term.judged.run.header for term in terms]
    return len({(header.host, header.machine.fingerprint) for header in headers}) == len(
        {header.host for header in headers}
    )


def _sensitivities(
    clock: Clock, pair: Pair, candidate: list[Term], against: list[Term], basis: str, raw: float | None
) -> Iterator[str]:
    """Each factor moves by its spread, either way. One that both sides share moves on both."""
    factors = list(dict.fromkeys(term.factors[basis] for term in candidate + against))

    def speed_up(shifts: tuple[int, ...]) -> float:
        sides = (total(terms, basis, lambda f: f.shifted(shifts[factors.index(f)])) for terms in (candidate, against))
        return latency.speed_up(*sides).slowest_vs_fastest

    extremes = [speed_up(shifts) for shifts in itertools.product((-1, 1), repeat=len(factors))]
    claims = [claim for claim in clock.plan.claims if pair in claim.pairs() and clock.set in clock.plan.sets_of(claim)]
    for least in sorted({claim.faster for claim in claims if claim.faster} or {1.0}):
        here = reaches(speed_up((0,) * len(factors)), least)
        if raw is not None and here != reaches(raw, least):
            yield f"the basis changes whether it reaches {least:g}x"
        if any(here != reaches(extreme, least) for extreme in extremes):
            yield f"a factor within the fit's spread changes whether it reaches {least:g}x"
