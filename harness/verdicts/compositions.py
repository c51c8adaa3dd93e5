"""What a composition gains, and where its time goes: conditions C1 and C2 of the CoDecoder paper."""

import math
from collections.abc import Iterator
from statistics import fmean

from harness.registration.plan import Claim
from harness.registration.plan_timing import RAW, Timing
from harness.stats.paired import mcnemar_log10
from harness.verdicts.results import CompositeTime, CompositionResult, Kept, SpeedUp, TermResult, Verdict
from harness.verdicts.tally import ALPHA
from harness.verdicts.terms import Clock, total


def results(clock: Clock, speedups: list[SpeedUp]) -> Iterator[CompositionResult]:
    plan, tally = clock.plan, clock.tally
    for name, (frontend, fallback) in plan.compositions.items():
        if not tally.read[name]:
            continue
        split, own, kept = tally.splits[name], plan.decoders[name].on(clock.set), None
        c1: Verdict = "not established"
        if (table := split.kept) and table.shots:
            log10_p = mcnemar_log10(table)
            failures = {
                "frontend_failures": table.both + table.only_candidate,
                "fallback_failures": table.both + table.only_against,
            }
            kept = Kept(shots=table.shots, **failures, log10_p=log10_p)
            if log10_p < math.log10(ALPHA):
                c1 = "holds" if table.difference < 0 else "fails"
        timed = [s for s in speedups if (s.set, s.candidate, s.against) == (clock.set, name, fallback)]
        due = set(plan.speed_conditions(Claim(name="C2", candidate=[name], against=[fallback]), name, fallback))
        met = {(s.mode, s.host, s.basis) for s in timed if s.slowest_vs_fastest > 1}
        c2: Verdict = "holds" if due and due <= met else "not established"
        assert own.threshold is not None
        yield CompositionResult(
            set=clock.set,
            decoder=name,
            frontend=frontend,
            fallback=fallback,
            threshold=own.threshold,
            weight=own.weight,
            shots=tally.read[name],
            routed=split.routed,
            kept_failures=tally.failures[name] - split.routed_failures,
            routed_failures=split.routed_failures,
            frontend_routed_failures=split.frontend_routed_failures,
            fallback_routed_failures=split.fallback_routed_failures
            if tally.read[fallback] >= tally.read[name]
            else None,
            kept=kept,
            c1=c1,
            c2="fails" if any(s.fastest_vs_slowest <= 1 for s in timed) else c2,
        )


def times(clock: Clock) -> Iterator[CompositeTime]:
    plan = clock.plan
    for name in plan.compositions:
        for setting in (plan.timing or Timing()).claimed():
            for host in plan.clocked_on(name):
                if (terms := clock.summed(setting, name, host)) is None:
                    continue
                first, *later = plan.stages(name)
                listed = []
                for term, stage in zip(terms, [first, None, *later], strict=True):
                    header = term.judged.run.header
                    alone = (
                        clock.term(setting, stage, header.host)
                        if stage and term.label != stage and term.share
                        else None
                    )
                    kappa = fmean(term.us) / fmean(alone.us) if alone else None
                    listed.append(
                        TermResult(
                            decoder=stage,
                            host=header.host,
                            share=term.share,
                            us=term.share * fmean(term.us),
                            kappa=kappa,
                        )
                    )
                whole = clock.term(setting, name, host)
                bases = [basis for basis in terms[0].factors if basis != RAW]
                yield CompositeTime(
                    set=clock.set,
                    decoder=name,
                    mode=setting.mode,
                    host=host,
                    terms=listed,
                    complete=not plan.decides_jointly(name),
                    sum_us=fmean(total(terms)),
                    slowest_us=max(total(terms)),
                    converted={basis: fmean(total(terms, basis)) for basis in bases},
                    end_to_end_us=fmean(whole.us) if whole else None,
                )
