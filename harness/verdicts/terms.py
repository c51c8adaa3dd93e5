"""A decoder's time as a sum of terms: one for a decoder that is timed whole, several for Eq. (2) of the paper."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from harness.records.timing import Setting
from harness.registration.plan import Plan
from harness.registration.plan_timing import RAW, Timing
from harness.stats.conversion import Factor
from harness.timing import labels
from harness.verdicts.tally import Tally
from harness.verdicts.windows import Accepted, Deciding, Judged

_SAME = Factor(1.0, 0.0)


@dataclass(frozen=True)
class Term:
    label: str
    share: float
    """Of all shots, those that pay it."""
    judged: Judged
    windows: list[Accepted]
    factors: dict[str, Factor]
    """To each basis that it can be converted to."""

    @property
    def us(self) -> list[float]:
        return [window.measured.us_per_shot for window in self.windows]


def total(terms: list[Term], basis: str = RAW, value: Callable[[Factor], float] = lambda f: f.value) -> list[float]:
    """Microseconds a shot: the sum of every term's fastest process, then of its next, up to that of its slowest."""
    scaled = [[term.share * value(term.factors[basis]) * us for us in sorted(term.us)] for term in terms]
    return [sum(parts) for parts in zip(*scaled, strict=True)]


@dataclass(frozen=True)
class Clock:
    """The deciding runs, as seen for one set."""

    plan: Plan
    deciding: Deciding
    set: str
    tally: Tally

    def term(
        self, setting: Setting, decoder: str, host: str, label: str | None = None, share: float = 1.0
    ) -> Term | None:
        """All of a window's processes, or none. Its noise-floor twins are not among them."""
        if (judged := self.deciding.get((host, decoder))) is None:
            return None
        processes, label = (self.plan.timing or Timing()).processes, label or decoder
        windows = [w for w in judged.accepted.get((self.set, setting, label), []) if w.process < processes]
        return (
            Term(label, share, judged, windows, self._factors(judged, decoder, label))
            if len(windows) == processes
            else None
        )

    def _factors(self, judged: Judged, decoder: str, label: str) -> dict[str, Factor]:
        """Time on a GPU is the same on every basis. A time on both cannot be converted."""
        handoff = label.endswith(labels.handoff(""))
        on_gpu = {self.plan.decoders[stage].gpu and not handoff for stage in self.plan.stages(decoder)}
        like = None if handoff else self.plan.decoders[decoder].matching(self.set)
        conversions = judged.conversions.items() if len(on_gpu) == 1 else ()
        return {RAW: _SAME} | {basis: _SAME if True in on_gpu else found.factor(like) for basis, found in conversions}

    def engines(self, setting: Setting, decoder: str, host: str) -> list[Term | None]:
        others = [labels.on_engine(decoder, engine) for engine in self.plan.decoders[decoder].engines]
        return [self.term(setting, decoder, host, label) for label in [decoder, *others]]

    def whole(self, setting: Setting, decoder: str, host: str) -> Term | None:
        """On its fastest engine, which is not known while any lacks a time."""
        found = self.engines(setting, decoder, host)
        return None if None in found else min(filter(None, found), key=lambda term: fmean(term.us))

    def summed(self, setting: Setting, name: str, host: str) -> list[Term] | None:
        """The frontend, the handoff, and each later stage. Each is from `host` if it is timed there."""
        if name not in self.tally.splits or not self.tally.read[name]:
            return None
        first, *later = self.plan.stages(name)
        on_host = Setting(mode="single") if setting.mode == "device" else setting

        def where(stage: str) -> str:
            return host if host in self.plan.hosts_of(stage) else self.plan.hosts_of(stage)[0]

        terms = [self.term(setting, first, where(first)), self.term(on_host, first, where(first), labels.handoff(name))]
        for position, (stage, routed) in enumerate(zip(later, self.tally.splits[name].routed, strict=True), start=1):
            terms.append(
                self.term(on_host, stage, where(stage), labels.stage(name, position), routed / self.tally.read[name])
            )
        return None if None in terms else list(filter(None, terms))

    def best(self, setting: Setting, decoder: str, host: str, basis: str) -> list[Term] | None:
        """What a claim rests on: the time as it was measured whole, and only where there can be none, the sum."""
        if host in self.plan.hosts_of(decoder):
            whole = self.whole(setting, decoder, host)
            if whole is None or basis in whole.factors:
                return [whole] if whole else None
        # The sum has no term for a joint decision.
        terms = None if self.plan.decides_jointly(decoder) else self.summed(setting, decoder, host)
        return terms if terms and all(basis in term.factors for term in terms) else None
