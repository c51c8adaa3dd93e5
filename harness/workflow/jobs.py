"""From a plan to what its workers are asked to do."""

from collections.abc import Sequence

from harness.accuracy.reader import Job
from harness.registration.freeze import Frozen
from harness.registration.plan import Plan
from harness.shots.stream import Stream


def job(plan: Plan, set_name: str, stream: Stream, decoders: Sequence[str]) -> Job:
    limits = {name: plan.limit(name, set_name) for name in plan.with_parts(decoders, reading=True)}
    return Job(set_name, stream, [plan.recipe(name, set_name, reading=True) for name in decoders], limits)


def registered(frozen: Frozen, set_name: str, decoders: Sequence[str]) -> Job:
    return job(frozen.plan, set_name, frozen.stream(set_name), decoders)


def trial(plan: Plan, set_name: str, stream: Stream, decoders: Sequence[str]) -> Job:
    """These decoders, whole, on every shot of a stream that is not the plan's."""
    limits = {name: stream.shots * (name in decoders) for name in plan.with_parts(decoders)}
    return Job(set_name, stream, [plan.recipe(name, set_name) for name in decoders], limits)


def default_workers(plan: Plan, decoders: Sequence[str], workers: int | None) -> int | None:
    """One, where they would share a card."""
    return 1 if workers is None and any(map(plan.on_gpu, decoders)) else workers
