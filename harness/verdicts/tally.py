"""Counting failures chunk by chunk, in constant memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from harness.records.outcomes import ChunkResult
from harness.registration.plan import Plan
from harness.stats import sequential
from harness.stats.paired import Table
from harness.verdicts.bands import Bands
from harness.verdicts.routing import Split, completed

Pair = tuple[str, str]

ALPHA = 0.025
"""The level of a comparison that no claim on accuracy covers."""


def pairs_on(plan: Plan, set_name: str) -> list[Pair]:
    """The pairs that a plan's claims name. Without claims, its first decoder against each other one."""
    if not plan.claims:
        first, *others = plan.decoders
        return [(first, other) for other in others]
    claims = [claim for claim in plan.claims if set_name in plan.sets_of(claim)]
    return list(dict.fromkeys(pair for claim in claims for pair in claim.pairs()))


def reported_pairs(plan: Plan, set_name: str) -> list[Pair]:
    """Those, and each composition against its fallback and its frontend."""
    parts = [(name, part) for name, (frontend, fallback) in plan.compositions.items() for part in (fallback, frontend)]
    return list(dict.fromkeys(pairs_on(plan, set_name) + parts))


class Tally:
    def __init__(self, plan: Plan, set_name: str, *, stopping: bool = True) -> None:
        self.chunks = self.shots = 0
        self.read: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.gave_up: Counter[str] = Counter()
        self.tables: dict[Pair, Table] = {}
        self.discarded = self.flipped = 0
        self.splits: defaultdict[str, Split] = defaultdict(Split)
        self.bands: dict[str, Bands] = {}
        self._plan, self._compositions, self._pairs = plan, plan.compositions, reported_pairs(plan, set_name)
        self._stops: list[tuple[Pair, float]] = []
        if stopping and plan.sets[set_name].sequential:
            claims = [claim for claim in plan.claims if claim.accuracy and set_name in plan.sets_of(claim)]
            self._stops = [(pair, plan.strictest_level(claim)) for claim in claims for pair in claim.pairs()]
            self._stops = self._stops or [
                (pair, ALPHA) for pair in pairs_on(plan, set_name) if set(pair) <= set(plan.readers(set_name))
            ]

    def add(self, result: ChunkResult) -> None:
        self.chunks += 1
        self.shots += result.chunk.shots
        self.discarded += len(result.chunk.discarded or ())
        self.flipped += result.chunk.shots if result.chunk.flipped is None else result.chunk.flipped
        result = completed(self._plan, result) if self._compositions else result
        failed = {name: outcomes.failed() for name, outcomes in result.outcomes.items()}
        for name, outcomes in result.outcomes.items():
            self.read[name] += result.chunk.kept_among(outcomes.shots)
            self.failures[name] += len(failed[name])
            self.gave_up[name] += len(outcomes.gave_up or ())
            if name in self._compositions:
                self.splits[name].add(result, failed, name, self._plan.decoders[name])
            if outcomes.confidences:
                if name not in self.bands:
                    self.bands[name] = Bands(
                        name, [other for other in failed if other != name and other not in self._compositions]
                    )
                self.bands[name].add(result, failed)
        for pair in self._pairs:
            if pair[0] in failed and pair[1] in failed:
                shots = min(result.outcomes[name].shots for name in pair)
                if not (kept := result.chunk.kept_among(shots)):
                    continue
                a, b = (
                    failed[name] if result.outcomes[name].shots == shots else {s for s in failed[name] if s < shots}
                    for name in pair
                )
                self.tables[pair] = self.tables.get(pair, Table(0, 0, 0, 0)) + Table.of(kept, a, b)

    def consume(self, results: Iterable[ChunkResult]) -> None:
        """Add results until they end, or until a sequential design is decided."""
        for result in results:
            self.add(result)
            if self.decided:
                break

    @property
    def decided(self) -> bool:
        """Whether a sequential design stops here: every one of its comparisons is decided."""
        return bool(self._stops) and all(
            (table := self.tables.get(pair)) is not None
            and sequential.log10_p(table.only_candidate, table.only_against) < math.log10(level)
            for pair, level in self._stops
        )
