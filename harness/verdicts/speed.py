"""Speed-ups, slowest against fastest, on each host and basis."""

import itertools
from collections.abc import Iterator

from harness.records.timing import Setting
from harness.registration.plan import Plan
from harness.registration.plan_timing import RAW, Timing
from harness.stats import latency
from harness.verdicts import times, wording
from harness.verdicts.results import SpeedUp
from harness.verdicts.tally import Pair, pairs_on
from harness.verdicts.windows import Judged

DIGITS = 4


def reaches(speed_up: float, least: float) -> bool:
    """Merely faster is a strict inequality."""
    return speed_up > 1 if least == 1 else speed_up >= least


def speedups(plan: Plan, deciding: dict[tuple[str, str], Judged]) -> Iterator[SpeedUp]:
    """Each comparison stays on one host, and on one machine."""
    for set_name, setting, host in itertools.product(plan.sets, (plan.timing or Timing()).claimed(), plan.hosts):
        for pair in pairs_on(plan, set_name):
            runs = [deciding[host, decoder] for decoder in pair if (host, decoder) in deciding]
            if len(runs) == 2 and len({judged.run.header.machine.fingerprint for judged in runs}) == 1:
                yield from _on_each_basis(plan, set_name, setting, pair, runs)


def _on_each_basis(plan: Plan, set_name: str, setting: Setting, pair: Pair, runs: list[Judged]) -> Iterator[SpeedUp]:
    sides = [times.counted(plan, judged, set_name, setting, name) for judged, name in zip(runs, pair, strict=True)]
    if not all(sides):
        return
    raw = latency.speed_up(*([window.measured.us_per_shot for window in side] for side in sides))
    interleaved = runs[0] is runs[1] and len({window.heat for side in sides for window in side}) == 1
    claims = [claim for claim in plan.claims if pair in claim.pairs() and set_name in plan.sets_of(claim)]
    thresholds = sorted({claim.faster for claim in claims if claim.faster} or {1.0})
    for basis in [RAW, *runs[0].conversions]:
        scale, flags = 1.0, []
        if basis != RAW:
            candidate, against = (
                times.factor(plan, judged.conversions[basis], set_name, name)
                for judged, name in zip(runs, pair, strict=True)
            )
            scale = against.value / candidate.value
            # A factor that both sides share cancels, whatever its value.
            extremes = [1.0] if candidate == against else [against.shifted(s) / candidate.shifted(-s) for s in (-1, 1)]
            for least in thresholds:
                here = reaches(raw.slowest_vs_fastest * scale, least)
                if here != reaches(raw.slowest_vs_fastest, least):
                    flags.append(f"the basis changes whether it reaches {least:g}x")
                if any(here != reaches(raw.slowest_vs_fastest * extreme, least) for extreme in extremes):
                    flags.append(f"a factor within the fit's spread changes whether it reaches {least:g}x")
        yield SpeedUp(
            set=set_name,
            candidate=pair[0],
            against=pair[1],
            mode=setting.mode,
            host=runs[0].run.header.host,
            basis=basis,
            slowest_vs_fastest=wording.round_down(raw.slowest_vs_fastest * scale, DIGITS),
            mean=wording.round_down(raw.mean * scale, DIGITS),
            fastest_vs_slowest=raw.fastest_vs_slowest * scale,
            chance=raw.chance,
            interleaved=interleaved,
            flags=flags + ["not interleaved"] * (not interleaved),
        )
