"""Decoders by failure rate and time: their Pareto front, and their order by a weighted cost."""

from collections import defaultdict
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.records.timing import Mode
from harness.registration.plan import Ranking
from harness.verdicts.results import CompositeTime, Rank, Results, Time

Place = tuple[str, Mode | None, str | None]
"""A set, and the mode and host of the times."""


@dataclass(frozen=True)
class Entry:
    decoder: str
    rate: float
    us: float | None = None
    megabytes: float | None = None
    summed: bool = False


def entries(results: Results) -> dict[Place, list[Entry]]:
    """Each decoder on its fastest engine. A composition has its sum where it has no time end to end.

    Those with no time in a place are there too.
    """
    found: defaultdict[Place, dict[str, Entry]] = defaultdict(dict)
    timed: list[tuple[Time | CompositeTime, float, float | None]] = [
        (t, t.mean_us, t.peak_mb) for t in sorted(results.times, key=lambda t: t.mean_us) if t.claimed
    ]
    timed += [(t, t.sum_us, None) for t in results.composite_times if t.complete]
    for time, us, megabytes in timed:
        if accuracy := results.sets[time.set].decoders.get(time.decoder):
            entry = Entry(time.decoder, accuracy.rate, us, megabytes, summed=megabytes is None)
            found[time.set, time.mode, time.host].setdefault(time.decoder, entry)
    for name, shots in results.sets.items():
        for place in [place for place in found if place[0] == name] or [(name, None, None)]:
            found[place] = {decoder: Entry(decoder, own.rate) for decoder, own in shots.decoders.items()} | found[place]
    ordered = sorted(
        found, key=lambda place: (list(results.sets).index(place[0]), place[2] or "", place[1] != "single", place[1])
    )
    return {place: [found[place][name] for name in results.decoders if name in found[place]] for place in ordered}


def on_front(entry: Entry, among: list[Entry]) -> bool:
    """Whether no other is at least as good in both failure rate and time, and better in one."""
    timed = [other for other in among if other.us is not None]
    if timed and entry.us is None:
        return False
    own, among = (entry.rate, entry.us or 0), timed or among
    return not any(o.rate <= own[0] and (o.us or 0) <= own[1] and (o.rate, o.us or 0) != own for o in among)


def rank(results: Results, weights: Ranking) -> list[Rank]:
    """Cheapest first, in each place. A decoder that lacks a quantity with a weight has no cost, and comes last."""
    if not any(weight for _, weight in weights):
        raise HarnessError("Give a weight above 0 to at least one of failure rate, time, memory and qubits.")
    ranks = []
    for (name, mode, host), among in entries(results).items():
        qubits, own = results.sets[name].qubits, []
        for entry in among:
            pairs = zip(dict(weights).values(), (entry.rate, entry.us, entry.megabytes, qubits), strict=True)
            terms = [None if value is None else weight * value for weight, value in pairs if weight]
            own.append(
                Rank(
                    set=name,
                    mode=mode,
                    host=host,
                    decoder=entry.decoder,
                    shots=results.sets[name].decoders[entry.decoder].shots,
                    rate=entry.rate,
                    us=entry.us,
                    peak_mb=entry.megabytes,
                    qubits=qubits,
                    cost=None if None in terms else sum(filter(None, terms), 0.0),
                    pareto=on_front(entry, among),
                )
            )
        ranks += sorted(own, key=lambda one: (one.cost is None, one.cost))
    return ranks
