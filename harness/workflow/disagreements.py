"""`disagreements`: the registered shots on which two decoders answer differently."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness import files
from harness.errors import HarnessError, NotCheckable, suggest
from harness.records.base import Record
from harness.records.outcomes import ChunkResult, Outcomes
from harness.registration import freeze
from harness.registration.study import Study
from harness.shots import recorded
from harness.verdicts import evidence
from harness.verdicts.routing import completed


class Disagreement(Record):
    shot: int
    """Counted from 0 over the whole set."""
    events: int
    fails: list[str]
    confidences: dict[str, float]


class Disagreements(Record):
    set: str
    decoders: tuple[str, str]
    total: int
    shots: list[Disagreement]


def disagreements(
    name: str,
    first: str,
    second: str,
    *,
    root: Path | str = ".",
    set: str | None = None,
    most: int | None = None,
    out: Path | str | None = None,
    obs_out: Path | str | None = None,
) -> Disagreements:
    """List the first `most` of them, and write them out in the formats that the files' names end in."""
    frozen = freeze.require(Study.find(root).registration(name))
    sets = frozen.plan.sets
    set_name = set or next(iter(sets))
    if set_name not in sets or (set is None and len(sets) > 1):
        raise HarnessError(f"Name one of the plan's sets with --set. {suggest(set or '', sets)}")
    for decoder in (one for one in (first, second) if one not in evidence.recorded(frozen, set_name)):
        raise HarnessError(
            f'There are no outcomes of "{decoder}" on {set_name}. '
            f"{suggest(decoder, evidence.recorded(frozen, set_name))}"
        )
    paths = [Path(path) for path in (out, obs_out) if path is not None]
    if (most or 0) < 0:
        raise HarnessError("--most cannot be negative.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise HarnessError("--out and --obs-out must be different files.")
    for path in paths:
        recorded.format_to_write(path)

    stream, total, listed = frozen.stream(set_name), 0, list[Disagreement]()
    sizes = stream.experiment.detectors, stream.experiment.observables
    rows = [[np.zeros((0, (size + 7) // 8), np.uint8)] for size in sizes]
    for result in (completed(frozen.plan, result) for result in evidence.results(frozen, set_name)):
        if first not in result.outcomes or second not in result.outcomes:
            continue
        shots = _apart(result.outcomes[first], result.outcomes[second])
        total += len(shots)
        if shots := shots[: None if most is None else most - len(listed)]:
            chunk = stream.draw(result.chunk.index)
            if chunk.sha256() != result.chunk.sha256:
                raise NotCheckable(
                    f"Chunk {chunk.index} of {set_name} comes out differently here. Run an audit to see why."
                )
            rows[0].append(chunk.detectors[shots])
            rows[1].append(chunk.observables[shots])
            events = np.bitwise_count(rows[0][-1]).sum(axis=1).tolist()
            listed += _describe(result, (first, second), shots, events, chunk.index * stream.chunk)
    for target, own, counts in zip((out, obs_out), rows, ((sizes[0], 0), (0, sizes[1])), strict=True):
        if target is not None:
            with files.output(Path(target)) as file:
                file.write(recorded.encoded(np.concatenate(own), recorded.format_to_write(Path(target)), *counts))
    return Disagreements(set=set_name, decoders=(first, second), total=total, shots=listed)


def _apart(a: Outcomes, b: Outcomes) -> list[int]:
    lists = zip([*a.wrong, a.gave_up or []], [*b.wrong, b.gave_up or []], strict=True)
    return sorted({shot for x, y in lists for shot in {*x} ^ {*y} if shot < min(a.shots, b.shots)})


def _describe(
    result: ChunkResult, pair: tuple[str, str], shots: list[int], events: list[int], offset: int
) -> Iterator[Disagreement]:
    failed = {name: result.outcomes[name].failed() for name in pair}
    sure = {name: own.confidences.by_shot() for name, own in result.outcomes.items() if own.confidences}
    for shot, count in zip(shots, events, strict=True):
        yield Disagreement(
            shot=offset + shot,
            events=count,
            fails=[name for name in pair if shot in failed[name]],
            confidences={name: values[shot] for name, values in sure.items() if shot in values},
        )
