"""One window, seen from the harness: its pinned processes, their shots, and what they report."""

import contextlib
import signal
import statistics
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness import files
from harness.codes.experiment import Experiment
from harness.decoders.calling import failed_shots
from harness.decoders.interface import Bits
from harness.errors import HarnessError
from harness.records.timing import GpuTrace, Measured, Window, encode_times
from harness.registration.plan_timing import Timing
from harness.shots.stream import SamplerName
from harness.timing import host
from harness.timing.schedule import Call, Slot
from harness.timing.stopwatch import Lap, Stopwatch, Summary, Times
from harness.workers.process import Code, Worker

_HEAD_START_NS = 2_000_000
"""Time for each process of a parallel window to get its order, so that all start together."""
_LEAST_REPEATED = 20
_PROBE_GROUPS, _PROBE_SHOTS, _PROBE_POOL = 3, 32, 4096


@dataclass(frozen=True)
class Source:
    """Where a set's timing shots come from."""

    experiment: Experiment
    sampler: SamplerName
    routed: Mapping[str, tuple[Bits, Bits]] = field(default_factory=dict)
    """By the label of a composition's stage. One that no shot reaches is timed on ordinary shots, and counts for 0."""


@dataclass(frozen=True)
class Inputs:
    warm: Bits
    shots: Bits
    truth: Bits

    @classmethod
    def of(cls, call: Call, slot: Slot, member: int, source: Source, rules: Timing) -> "Inputs":
        count = call.contest.entrants[slot[0]].shots
        warm = 1 + min(count, max(rules.warmup, call.contest.setting.batch))
        draw = source.experiment, source.sampler
        if slot[0] in source.routed:  # in turns, and round again if there are too few
            first = (slot[1] * call.contest.setting.parallel + member) * count
            shots, truth = (
                rows.take(range(first, first + count), axis=0, mode="wrap") for rows in source.routed[slot[0]]
            )
        else:
            shots, truth = call.shots(*draw, "timing", slot[1], member, count)
        return cls(call.shots(*draw, "warm-up", slot[1], member, warm)[0], shots, truth)


def _syndromes(rows: Bits) -> list[bytes]:
    found: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()
    return found


def _unseen(pool: Bits, seen: set[bytes], size: int) -> list[Bits]:
    """Groups of new syndromes. A sum of syndromes is one too, and is likelier to be new at low noise."""
    new: dict[bytes, None] = {}
    for shift in (1, 2, 4, 8, 16, 32, 64):
        new |= dict.fromkeys(syndrome for syndrome in _syndromes(pool) if syndrome not in seen)
        if len(new) >= _PROBE_GROUPS * size:
            rows = np.frombuffer(b"".join(new), np.uint8).reshape(len(new), -1)
            return np.split(rows[: _PROBE_GROUPS * size], _PROBE_GROUPS)
        pool = pool ^ np.roll(pool, shift, axis=0)
    return []


def _gain_within(inputs: Inputs, times: Times) -> float | None:
    """How much faster single shots were the second time that the window met their syndrome.

    This sees a cache that is full, or too choosy, by the time of the probe.
    """
    met: dict[bytes, list[int]] = {}
    for syndrome, ns in zip(_syndromes(inputs.shots), times.tolist(), strict=True):
        met.setdefault(syndrome, []).append(ns)
    warmed = set(_syndromes(inputs.warm))
    gains = [ns[0] / max(ns[1], 1) for syndrome, ns in met.items() if len(ns) > 1 and syndrome not in warmed]
    return statistics.median(gains) if len(gains) >= _LEAST_REPEATED else None


class Running:
    """Once a step fails, the window keeps that error and its later steps do nothing.

    Between its turns its processes are stopped, so they can neither work ahead nor slow a rival.
    """

    def __init__(
        self,
        call: Call,
        slot: Slot,
        source: Source,
        rules: Timing,
        code: Code,
        cores: list[int] | None,
        env: dict[str, str],
    ) -> None:
        self.slot, self.entrant, self.env = slot, call.contest.entrants[slot[0]], env
        self.projected_ns = 0.0
        self.error: str | None = None
        self._call, self._source, self._rules, self._cores = call, source, rules, cores
        members = range(call.contest.setting.parallel)
        self._inputs = [Inputs.of(call, slot, member, source, rules) for member in members]
        self._workers = [Worker(Stopwatch, code, cores[member] if cores else None, env) for member in members]
        self._laps: list[list[Lap]] = []
        self._allowed: set[int] = set()
        self._summaries: list[Summary] = []
        self._repeats = self._mismatches = 0

    @contextlib.contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.error = str(error)
            self.close()

    def _step(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        if self.error is None:
            with self._surviving():
                for worker, own in zip(self._workers, arguments, strict=True):
                    worker.signal(signal.SIGCONT)
                    worker.send(method, *own)
                results = [worker.receive(self._rules.timeout_s) for worker in self._workers]
                for worker in self._workers:
                    worker.signal(signal.SIGSTOP)
                    self._allowed |= host.allowed_cores(worker.pid, children=method != "lap" or not self._laps)
                return results
        return []

    def build(self) -> None:
        common = self.entrant.recipe, self._source.experiment, self._call.contest.setting
        self._step("build", [(*common, inputs.shots) for inputs in self._inputs])

    def warm(self) -> None:
        self.projected_ns = max(self._step("warm", [(inputs.warm,) for inputs in self._inputs]), default=0.0)

    def lap(self, sweep: int, sweeps: int) -> None:
        """Decode this sweep's share of the shots, in whole batches."""
        batch = self._call.contest.setting.batch
        batches = -(-self.entrant.shots // batch)
        start, stop = (batch * ((2 * batches * i + sweeps) // (2 * sweeps)) for i in (sweep, sweep + 1))
        at = time.monotonic_ns() + _HEAD_START_NS if len(self._workers) > 1 else 0
        if start < stop and (laps := self._step("lap", [(start, stop, at)] * len(self._workers))):
            self._laps.append(laps)

    def finish(self) -> None:
        pool, _ = self._call.shots(self._source.experiment, self._source.sampler, "probe", 0, 0, _PROBE_POOL)
        probes = []
        for inputs in self._inputs:
            warmed = set(_syndromes(inputs.warm))
            seen = warmed.union(_syndromes(inputs.shots))
            repeats = len(inputs.shots) - (len(seen) - len(warmed))
            self._repeats += repeats
            size = min(_PROBE_SHOTS, 1 + len(inputs.shots) // 30)
            probes.append((_unseen(pool, seen, size) if repeats else [],))
        self._summaries = self._step("finish", probes)
        self.close()

    def check(self, untimed: Worker) -> None:
        """Count the answers that differ from the decoder's untimed pass."""
        with self._surviving():
            for inputs, summary in zip(self._inputs, self._summaries, strict=True):
                arguments = (
                    self.entrant.reference or self.entrant.recipe,
                    self._source.experiment,
                    inputs.warm,
                    inputs.shots,
                )
                patience = self._rules.timeout_s * (len(self._laps) + 2)
                expected = untimed.call("answers", *arguments, timeout=patience)
                self._mismatches += int((expected != summary.answers).any(axis=1).sum())

    def record(self, gpu: GpuTrace | None) -> Window:
        name, process = self.slot
        if self.error is not None:
            return Window(decoder=name, process=process, error=self.error, on_shots=self.projected_ns > 0)
        laps, first = [lap for members in self._laps for lap in members], self._summaries[0]
        per_shot = self._call.contest.setting.mode != "batched"
        gains = [summary.repeat_gain for summary in self._summaries]
        gains += [_gain_within(self._inputs[0], first.times)] if per_shot else []

        def total(values: list[int | None]) -> int | None:
            return None if None in values else sum(value or 0 for value in values)

        measured = Measured(
            shots=self.entrant.shots * len(self._inputs),
            slice_ns=[max(lap.ns for lap in members) for members in self._laps],
            latencies=encode_times(first.times) if per_shot else None,
            failed=failed_shots(first.answers, self._inputs[0].truth) if per_shot else None,
            wall_ns=sum(max(lap.wall_ns for lap in members) for members in self._laps),
            cpu_ns=sum(max(lap.cpu_ns for lap in members) for members in self._laps),
            wait_ns=max(
                (total([lap.wait_ns for lap in own]) for own in zip(*self._laps, strict=True)), key=lambda ns: ns or 0
            ),
            read_bytes=total([lap.read_bytes for lap in laps]),
            allowed_cores=sorted(self._allowed) if self._cores else None,
            answers_sha256=files.sha256(b"".join(summary.answers.tobytes() for summary in self._summaries)),
            mismatches=self._mismatches,
            repeats=self._repeats,
            repeat_gain=max((gain for gain in gains if gain is not None), default=None),
            build_ns=first.build_ns,
            first_call_ns=first.first_call_ns,
            peak_bytes=first.peak_bytes,
            timer_ns=first.timer_ns,
            gpu=gpu,
        )
        return Window(decoder=name, process=process, measured=measured)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
