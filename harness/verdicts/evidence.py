"""A set's records, read in step and checked against the freeze and each other."""

import itertools
from collections.abc import Iterator

from harness.decoders.interface import Recipe
from harness.errors import Mismatch
from harness.records import base
from harness.records.outcomes import ChunkEntry, ChunkResult, ManifestHeader, Outcomes, OutcomesHeader
from harness.registration.freeze import Frozen
from harness.shots.seeds import chunk_seed
from harness.verdicts.tally import Tally


def recorded(frozen: Frozen, set_name: str) -> list[str]:
    """The decoders whose outcomes on a set are on file."""
    return [
        name for name in frozen.plan.readers(set_name) if frozen.registration.outcomes_file(set_name, name).exists()
    ]


def manifest(frozen: Frozen, set_name: str) -> Iterator[ChunkEntry]:
    """The chunks of a set, each with the size and the seed that the beacon gives it."""
    path = frozen.registration.manifest_file(set_name)
    if not path.exists():
        if recorded(frozen, set_name):
            raise Mismatch(f"{path} is missing, though there are outcomes on {set_name}. Restore it from git.")
        return
    if frozen.beacon() is None:
        raise Mismatch(f"{frozen.registration.beacon_file} is missing, though shots were drawn. Restore it from git.")
    shots, randomness, count = frozen.plan.sets[set_name], frozen.randomness(), 0
    chunks = -(-shots.shots // shots.chunk)
    for entry in base.read_sealed(path, ManifestHeader(freeze=frozen.sha256, set=set_name), ChunkEntry):
        size, seed = min(shots.chunk, shots.shots - count * shots.chunk), chunk_seed(randomness, shots.tag or "", count)
        base.expect_equal(
            entry, entry.model_copy(update={"index": count, "shots": size, "seed": seed}), f"Chunk {count} in {path}"
        )
        if entry.discarded and (
            entry.discarded[-1] >= size or not (shots.postselect or shots.postselect_by_coordinate)
        ):
            raise Mismatch(f"Chunk {count} in {path} discards shots that the plan's post-selection cannot.")
        count += 1
        yield entry
    if count > chunks or (count < chunks and not shots.sequential):
        raise Mismatch(f"{path}: expected {chunks} chunks, found {count}.")


def results(frozen: Frozen, set_name: str) -> Iterator[ChunkResult]:
    """Each chunk, with the outcomes of the recorded decoders that read it."""
    paths = {name: frozen.registration.outcomes_file(set_name, name) for name in recorded(frozen, set_name)}
    rows = {
        name: base.read_sealed(path, OutcomesHeader(freeze=frozen.sha256, set=set_name, decoder=name), Outcomes)
        for name, path in paths.items()
    }
    limits = {name: frozen.plan.limit(name, set_name) for name in paths}
    handoffs = {name: _handoffs(frozen.plan.recipe(name, set_name, reading=True)) for name in paths}
    for entry in manifest(frozen, set_name):
        outcomes = {}
        for name, path in paths.items():
            if (shots := min(entry.shots, limits[name] - entry.index * frozen.plan.sets[set_name].chunk)) > 0:
                row = outcomes[name] = _next(rows[name], f"{path} ends before chunk {entry.index}.")
                if problem := _problem(row, entry, shots, frozen.freeze.sets[set_name].observables, handoffs[name]):
                    raise Mismatch(f"{path}, chunk {entry.index}: {problem}.")
        yield ChunkResult.model_construct(chunk=entry, outcomes=outcomes)
    for name, path in paths.items():
        if next(rows[name], None):
            raise Mismatch(f"{path} has outcomes for more chunks than the manifest lists.")


def _handoffs(recipe: Recipe | None) -> int:
    return 1 + _handoffs(recipe.routing.fallback) if recipe and recipe.routing else 0


def _next(rows: Iterator[Outcomes], complaint: str) -> Outcomes:
    for row in rows:
        return row
    raise Mismatch(complaint)


def _problem(row: Outcomes, entry: ChunkEntry, shots: int, observables: int, handoffs: int) -> str | None:
    if row.sha256 != entry.sha256:
        return f"expected outcomes on the chunk {entry.sha256[:12]}, found {row.sha256[:12]}"
    if (row.shots, len(row.wrong)) != (shots, observables):
        return f"expected {shots} shots and {observables} observables, found {row.shots} and {len(row.wrong)}"
    if len(row.routed or ()) != handoffs:
        return f"expected the routed shots of {handoffs} stages, found those of {len(row.routed or ())}"
    if (table := row.confidences) and (len(table.shots) != len(table.values) or not row.failed() <= set(table.shots)):
        return "its confidences do not cover its failures"
    if table and (min(table.counts) < 0 or sum(table.counts) != entry.kept_among(shots)):
        return "its bands of confidence do not add up to its shots"
    listed = list(itertools.chain(*row.wrong, row.gave_up or (), *(row.routed or ())))
    if entry.discarded and not set(entry.discarded).isdisjoint(listed):
        return "it lists a shot that post-selection discards"
    if listed and not 0 <= min(listed) <= max(listed) < shots:
        return f"it lists a shot outside 0 to {shots - 1}"
    return None


def tally(frozen: Frozen, set_name: str) -> Tally:
    """Also holds a sequential design to its rule: it ends at the first chunk that decides, or at its cap."""
    counts, shots = Tally(frozen.plan, set_name), frozen.plan.sets[set_name]
    whole = len(recorded(frozen, set_name)) == len(frozen.plan.readers(set_name))
    for result in results(frozen, set_name):
        if whole and counts.decided:
            raise Mismatch(f"The sequential set {set_name} was decided after {counts.chunks} chunks, but has more.")
        counts.add(result)
    if whole and counts.shots < shots.shots and not counts.decided:
        raise Mismatch(f"The sequential set {set_name} ends undecided after {counts.chunks} chunks, short of its cap.")
    return counts
