"""Which windows run, in which order, on which shots. The runner follows it, and the analysis replays it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from harness.codes.experiment import Experiment
from harness.decoders import composition
from harness.decoders.interface import Bits, Recipe
from harness.records.timing import Heat, Setting
from harness.registration.plan import Plan
from harness.registration.plan_timing import Timing
from harness.shots import seeds
from harness.shots.stream import SamplerName, Stream
from harness.timing import labels
from harness.timing.acceptance import is_final, rejections

Slot = tuple[str, int]
"""A decoder, and the number of one of its processes."""

T = TypeVar("T")

_CHUNK = 1024
_MOST_SWEEP_CALLS = 5000


@dataclass(frozen=True)
class Entrant:
    recipe: Recipe
    shots: int
    processes: int
    gpu: bool = False
    reference: Recipe | None = None
    """What its answers must agree with, if not with its own untimed ones."""
    routed: bool = False
    """Whether it is timed on the shots that a composition routes to it."""


@dataclass(frozen=True)
class Contest:
    """The decoders that are timed against each other on one set, in one setting."""

    set: str
    setting: Setting
    entrants: dict[str, Entrant]

    @property
    def slots(self) -> list[Slot]:
        return [(name, i) for name, entrant in self.entrants.items() for i in range(entrant.processes)]


def contests(plan: Plan, decoders: Sequence[str]) -> Iterator[Contest]:
    """From a plan whose timing shots have been sized."""
    for set_name in plan.sets:
        for setting in (plan.timing or Timing()).settings():
            timed = [name for name in decoders if plan.timed_in(name, setting.mode)]
            if entrants := dict(entry for name in timed for entry in _entrants(plan, set_name, setting, name)):
                yield Contest(set_name, setting, entrants)


def _entrants(plan: Plan, set_name: str, setting: Setting, name: str) -> Iterator[tuple[str, Entrant]]:
    """A decoder, its other engines, and its terms in the compositions that it is a stage of."""
    timing, spec, recipe = plan.timing or Timing(), plan.decoders[name], plan.recipe(name, set_name)
    shots, claimed = spec.on(set_name).timing_shots[setting.mode], setting in timing.claimed()
    own = Entrant(
        recipe, shots if claimed else min(shots, _MOST_SWEEP_CALLS * setting.batch), timing.processes, plan.on_gpu(name)
    )
    yield name, replace(own, processes=2 * own.processes) if name == timing.noise_floor else own
    for engine in spec.engines:
        yield labels.on_engine(name, engine), replace(own, recipe=recipe.on_engine(engine), reference=recipe)
    for whole in plan.compositions if claimed else ():
        if plan.timed_in(whole, setting.mode) and plan.limit(whole, set_name):
            first, *later = stages = plan.stages(whole)
            if name == first:
                yield (
                    labels.handoff(whole),
                    replace(own, recipe=composition.handoff(labels.handoff(whole), len(stages)), gpu=False),
                )
            for position in (i for i, stage in enumerate(later, start=1) if stage == name):
                yield labels.stage(whole, position), replace(own, routed=True)


def routed_wanted(due: Iterable[Contest], set_name: str) -> dict[str, int]:
    """How many routed shots each term could use on a set, for every process to have its own."""
    wanted: dict[str, int] = {}
    for contest in (contest for contest in due if contest.set == set_name):
        for label, entrant in contest.entrants.items():
            if entrant.routed:
                wanted[label] = max(wanted.get(label, 0), entrant.shots * entrant.processes * contest.setting.parallel)
    return wanted


@dataclass(frozen=True)
class Call:
    """A heat that is due."""

    contest: Contest
    attempt: int
    slots: list[Slot]
    randomness: bytes
    """Its own, from the beacon."""

    def shuffled(self, items: Iterable[T], *purpose: object) -> list[T]:
        return sorted(items, key=lambda item: _derive(self.randomness, *purpose, item))

    def shots(
        self,
        experiment: Experiment,
        sampler: SamplerName,
        purpose: str,
        process: int,
        member: int,
        count: int,
    ) -> tuple[Bits, Bits]:
        """Each process has shots of its own, so that none can leave answers behind for the next.

        Processes of the same number share theirs across decoders.
        """
        whole = -(-count // _CHUNK) * _CHUNK  # with Stim's sampler, only whole chunks are prefixes
        stream = Stream(experiment, sampler, self.randomness, seeds.tag(purpose, process, member), whole, _CHUNK)
        detectors, observables = stream.draw_all()
        return detectors[:count], observables[:count]

    def describes(self, heat: Heat) -> bool:
        recorded = heat.set, heat.setting, heat.attempt, [(w.decoder, w.process) for w in heat.windows]
        return recorded == (self.contest.set, self.contest.setting, self.attempt, self.slots)

    def __str__(self) -> str:
        windows = ", ".join(f"{name} #{process + 1}" for name, process in self.slots)
        return f"attempt {self.attempt} at {self.contest.set}, {self.contest.setting} ({windows})"


def _derive(randomness: bytes, *parts: object) -> bytes:
    return hashlib.sha256(randomness + " ".join(map(str, parts)).encode()).digest()


def run_randomness(beacon: bytes, host: str, number: int) -> bytes:
    return _derive(beacon, "timing run", host, number)


def calls(
    due: Iterable[Contest], rules: Timing, randomness: bytes, session_reference: float, heats: Sequence[Heat]
) -> Iterator[Call]:
    """Each heat of a run in turn. Before it asks for the next, the caller has that one's record in `heats`."""
    position = 0
    for contest in due:
        waiting, setting = contest.slots, contest.setting
        for attempt in range(1, rules.attempts + 1):
            own = _derive(randomness, contest.set, setting.mode, setting.batch, setting.parallel, attempt)
            order = Call(contest, attempt, waiting, own).shuffled(waiting, "order")
            # Two processes on one card would each be the other's foreign process.
            sliced = [slot for slot in order if rules.slice_ms and not contest.entrants[slot[0]].gpu]
            for group in [sliced] * bool(sliced) + [[slot] for slot in order if slot not in sliced]:
                if not set(group) & set(waiting):
                    continue
                yield Call(contest, attempt, group, own)
                heat, position = heats[position], position + 1
                reasons = rejections(heat, rules, session_reference)
                accepted = [slot for slot, against in zip(group, reasons, strict=True) if not against]
                out = {window.decoder for window in heat.windows if is_final(window, rules)}
                waiting = [slot for slot in waiting if slot not in accepted and slot[0] not in out]
