"""The rule by which another engine may stand in for a decoder's own."""

from harness.decoders.calling import failed_shots
from harness.decoders.interface import Recipe
from harness.errors import HarnessError
from harness.registration.plan import Plan
from harness.registration.plan_timing import Timing
from harness.shots.stream import Stream
from harness.stats.paired import Table, mcnemar_log10
from harness.workers.process import Worker

_MOST_SHOTS, _SECONDS, _ENGINE_LEVEL = 20_000, 3.0, 0.025


def affordable(seconds_a_shot: float) -> int:
    return max(1, min(_MOST_SHOTS, int(_SECONDS / seconds_a_shot)))


def require(plan: Plan, recipe: Recipe, set_name: str, stream: Stream, worker: Worker) -> None:
    """An engine is timed only if it decides as the decoder does, and fails no more or less often."""
    (shots, truth), engines = stream.draw_all(), plan.decoders[recipe.name].engines
    own, *others = (
        worker.call("answers", one, set_name, stream.experiment, shots)
        for one in [recipe, *map(recipe.on_engine, engines)]
    )
    for engine, answers in zip(engines, others, strict=True):
        apart, allowed = int((answers != own).any(axis=1).sum()), (plan.timing or Timing()).max_engine_mismatch
        table = Table.of(len(shots), *(set(failed_shots(rows, truth)) for rows in (answers, own)))
        if apart > allowed * len(shots) or 10 ** mcnemar_log10(table) < _ENGINE_LEVEL:
            raise HarnessError(
                f'On {set_name}, "{recipe.name}" decides {apart:,} of {len(shots):,} shots '
                f"otherwise on the engine {engine} "
                f"(limit {allowed:.2%}): it alone fails {table.only_candidate}, and the reference {table.only_against}."
            )
