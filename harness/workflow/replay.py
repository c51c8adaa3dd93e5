"""The audit's checks that draw shots and decode them again.

Each returns what it found, or raises. Whatever is sampled is chosen with the auditor's own randomness.
"""

import contextlib
import dataclasses
import math
import platform
import random
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from harness.accuracy.pool import Pool
from harness.errors import HarnessError, Mismatch, NotCheckable
from harness.progress import Progress
from harness.records.outcomes import ChunkResult, Confidences
from harness.registration.freeze import Frozen
from harness.shots import seeds
from harness.timing import host as this_host
from harness.verdicts import evidence, wording
from harness.verdicts.tally import Tally, pairs_on
from harness.workers import staging
from harness.workflow import drift, jobs

_BUDGET_S = 1.5
"""For each set and sampled check, once its workers have warmed up."""
_LEAST_CHUNKS = 4
_MOST_FAVOURABLE = 2000
_FRESH_SHOTS = 200_000
_FRESH_LEVEL = 1e-4
_ROUNDING = ("jax", "onnxruntime", "tensorflow", "torch")
"""Libraries that choose their kernels by the CPU."""

_chance = random.SystemRandom()


@dataclass(frozen=True)
class Replay:
    frozen: Frozen
    pool: Pool
    barred: dict[str, str]
    """Why each of these decoders is not run."""
    full: bool
    progress: Progress
    _parsed: dict[str, list[ChunkResult]] = dataclasses.field(default_factory=dict)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, frozen: Frozen, *, run_code: bool, full: bool, workers: int | None, progress: Progress
    ) -> Iterator["Replay"]:
        plan, barred = frozen.plan, {}
        for name, spec in plan.decoders.items():
            if spec.own and not run_code:
                barred[name] = "it is the study's own code, which runs only with --run-code"
            elif problems := list(staging.artifact_problems([spec], frozen.registration.study.root)):
                barred[name] = "; ".join(problems)
        with contextlib.ExitStack() as stack:
            try:
                code = stack.enter_context(staging.frozen_code(frozen, plan.decoders.keys() - barred.keys()))
            except HarnessError as error:
                barred = {name: str(error) for name, spec in plan.decoders.items() if spec.own} | barred
                code = stack.enter_context(staging.frozen_code(frozen, plan.decoders.keys() - barred.keys()))
            for name in plan.compositions:
                if lacking := [part for part in plan.with_parts([name], reading=True) if part in barred]:
                    barred[name] = f"it needs {lacking[0]}"
            workers = jobs.default_workers(plan, list(plan.decoders), workers)
            yield cls(frozen, stack.enter_context(Pool(code, workers)), barred, full, progress)

    def sets(self) -> Iterator[tuple[str, list[str]]]:
        """Each set that has been read, with the decoders that can be run on it."""
        for name in self.frozen.plan.sets:
            if recorded := evidence.recorded(self.frozen, name):
                yield name, [decoder for decoder in recorded if decoder not in self.barred]

    def _records(self, set_name: str) -> list[ChunkResult]:
        if set_name not in self._parsed:
            self._parsed[set_name] = list(evidence.results(self.frozen, set_name))
        return self._parsed[set_name]

    def differs(self, message: str, decoder: str | None = None) -> HarnessError:
        """Other bytes under other libraries show nothing, so they are "cannot replay", not "differs"."""
        plan = self.frozen.plan
        host = plan.reader_of(decoder or next(iter(plan.decoders)))
        environment = self.frozen.freeze.hosts[host]
        changed = list(drift.libraries(self.frozen, host, environment.needs[decoder] if decoder else ["stim"]))
        if environment.machine != platform.machine():
            changed.append(f"frozen on {environment.machine}, here {platform.machine()}")
        rounds = decoder and any(library.startswith(_ROUNDING) for library in environment.needs[decoder])
        if rounds and environment.cpu not in (None, cpu := this_host.machine().cpu):
            changed.append(f"its rounding may depend on the CPU: frozen on {environment.cpu}, here {cpu}")
        if decoder and plan.on_gpu(decoder):
            changed.append("its rounding may depend on the card, and on the kernels chosen for it")
        if changed:
            return NotCheckable(
                f"Cannot replay here ({'; '.join(changed)}). {message} {drift.install_advice(self.frozen, host)}"
            )
        return Mismatch(message)

    def _again(self, set_name: str, decoders: list[str], title: str) -> tuple[int, int]:
        """Read chunks again and compare. Returns how many were read, and how many there are."""
        old = self._records(set_name)
        order = _chance.sample(range(len(old)), len(old))
        count, deadline = 0, float("inf")
        with self.progress.task(f"{title} {set_name}", len(old), "chunks") as advance:
            for new in self.pool.read(jobs.registered(self.frozen, set_name, decoders), order):
                self._compare(set_name, old[new.chunk.index], new)
                count += 1
                advance(1)
                deadline = min(deadline, time.monotonic() + _BUDGET_S)
                if not self.full and count >= _LEAST_CHUNKS and time.monotonic() > deadline:
                    break
        return count, len(old)

    def _compare(self, set_name: str, old: ChunkResult, new: ChunkResult) -> None:
        where = f"chunk {old.chunk.index} of {set_name}"
        if not new.chunk.matches(old.chunk):
            message = (
                f"The shots of {where} differ from its manifest: expected {old.chunk.sha256[:12]}, "
                f"found {new.chunk.sha256[:12]}."
            )
            raise (self.differs(message) if self.frozen.plan.sets[set_name].sampler == "stim" else Mismatch(message))
        for name, outcomes in new.outcomes.items():
            recorded, bare = old.outcomes[name], {"confidences": None}
            if outcomes.model_copy(update=bare) != recorded.model_copy(update=bare):
                shots = sorted(outcomes.failed() ^ recorded.failed())
                how = f"first apart at shot {shots[0]}" if shots else "with other bits or routes"
                raise self.differs(
                    f"The outcomes of {name} on {where} differ: the record has {len(recorded.failed())} failures, and "
                    f"decoding gives {len(outcomes.failed())}, {how}.",
                    name,
                )
            if not _close(outcomes.confidences, recorded.confidences):
                raise self.differs(f"The confidences of {name} on {where} differ from the record.", name)

    def chunk_hashes(self) -> str | None:
        counts = {name: self._again(name, [], "Drawing") for name, _ in self.sets()}
        return " ".join(
            f"{name}: {k} of {n} chunks drawn again, each with its recorded hash." for name, (k, n) in counts.items()
        )

    def outcomes(self) -> str | None:
        found = []
        for name, decoders in self.sets():
            if decoders:
                k, n = self._again(name, decoders, "Decoding")
                found.append(
                    f"{name}: {wording.listed(decoders)} decoded {k} of {n} chunks again, with the recorded outcomes. "
                    f"The chance of catching one forged chunk was {100 * k // n}%."
                )
                found += [self._favourable(name, decoders)] if k < n else []
        read = {decoder for name in self.frozen.plan.sets for decoder in evidence.recorded(self.frozen, name)}
        if barred := [f"{name} was not replayed: {why}." for name, why in self.barred.items() if name in read]:
            raise NotCheckable(" ".join(barred + found))
        return " ".join(found)

    def _favourable(self, set_name: str, decoders: list[str]) -> str:
        """The shots on which only a baseline is recorded to fail carry the claim, so they get a closer look."""
        pairs, old = pairs_on(self.frozen.plan, set_name), self._records(set_name)
        favourable = sorted(
            {
                (result.chunk.index, shot)
                for result in old
                for candidate, against in pairs
                if candidate in result.outcomes and against in result.outcomes
                for shot in result.outcomes[against].failed() - result.outcomes[candidate].failed()
            }
        )
        by_chunk = defaultdict(list)
        for index, shot in _chance.sample(favourable, min(len(favourable), _MOST_FAVOURABLE)):
            by_chunk[index].append(shot)
        self.pool.begin(jobs.registered(self.frozen, set_name, decoders), 1)
        [worker] = self.pool.idle
        count, deadline = 0, float("inf")
        for index, shots in by_chunk.items():
            recorded = {name: old[index].outcomes[name] for name in decoders if name in old[index].outcomes}
            for name, failed in worker.call("fails", list(recorded), index, shots).items():
                if apart := sorted(set(failed) ^ (recorded[name].failed() & set(shots))):
                    what = "fails" if apart[0] in failed else "succeeds"
                    raise self.differs(
                        f"{name} {what} on shot {apart[0]} of chunk {index} of {set_name}, against the record.",
                        name,
                    )
            count += len(shots)
            deadline = min(deadline, time.monotonic() + 2 * _BUDGET_S)
            if time.monotonic() > deadline:
                break
        return f"Of the {len(favourable):,} shots that favour a candidate, {count:,} were also decoded again and agree."

    def fresh(self) -> str | None:
        from scipy.stats import fisher_exact  # slow to import

        found = []
        for name, decoders in self.sets():
            if self.frozen.plan.sets[name].recorded:  # no seed gives more of a device's shots
                continue
            old, job = evidence.tally(self.frozen, name), jobs.registered(self.frozen, name, decoders)
            shots = old.shots if self.full else min(old.shots, _FRESH_SHOTS)
            stream = dataclasses.replace(
                job.stream, randomness=secrets.token_bytes(32), tag=seeds.tag("audit"), shots=shots
            )
            new = Tally(self.frozen.plan, name, stopping=False)
            with self.progress.task(f"Fresh shots of {name}", shots, "shots") as advance:
                chunks = range(stream.chunks if decoders else 0)
                new.consume(self.pool.read(dataclasses.replace(job, stream=stream), chunks, advance))
            for decoder in (decoder for decoder in decoders if new.read[decoder] and old.read[decoder]):
                counts = [[t.failures[decoder], t.read[decoder] - t.failures[decoder]] for t in (old, new)]
                p = fisher_exact(counts).pvalue
                rates = [wording.percent(t.failures[decoder] / t.read[decoder]) for t in (old, new)]
                found.append(
                    f"{decoder} on {name}: {rates[0]} on record, {rates[1]} on "
                    f"{new.read[decoder]:,} fresh shots (p = {p:.2g})."
                )
                if p < _FRESH_LEVEL / len(self.frozen.plan.decoders) / len(self.frozen.plan.sets):
                    raise self.differs(found[-1], decoder)
        return " ".join(found)


def _close(a: Confidences | None, b: Confidences | None) -> bool:
    """Rounding may differ. Each lists the shots that the decoders of its own read fail, and those may differ too."""
    if a is None or b is None:
        return a is b
    first, second = a.by_shot(), b.by_shot()
    pairs = [*zip([*a.quantiles, *a.means], [*b.quantiles, *b.means], strict=True)]
    pairs += [(first[shot], second[shot]) for shot in first.keys() & second.keys()]
    return a.counts == b.counts and all(math.isclose(x, y, rel_tol=1e-4, abs_tol=1e-4) for x, y in pairs)
