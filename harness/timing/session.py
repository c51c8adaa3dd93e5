"""Running heats on this host: the reference workload around them, and the monitors during them."""

import contextlib
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import Self

from harness.codes import experiment
from harness.codes.surface import nvidia_memory
from harness.decoders.interface import Recipe
from harness.errors import HarnessError
from harness.progress import Progress
from harness.records.timing import Heat, Prescreen, Setting
from harness.registration.plan_timing import Timing
from harness.shots import seeds
from harness.shots.stream import Stream
from harness.timing import acceptance, host, nvml
from harness.timing.runs import Run
from harness.timing.schedule import Call, Contest, calls, run_randomness
from harness.timing.stopwatch import Stopwatch, Untimed
from harness.timing.window import Running, Source
from harness.workers.process import Code, Worker

_MOST_SWEEPS = 200
_REFERENCE_SHOTS = {"reject": 10_000, "report": 2_000}
_PRESCREEN_S, _PRESCREEN_REST_S = 3.0, 3.0


class Session:
    """With `gpu`, it finds the card to watch. With `cores`, it does not choose its own."""

    def __init__(self, rules: Timing, code: Code, *, gpu: bool = False, cores: list[int] | None = None) -> None:
        self._rules, self._code, self._fixed_cores = rules, code, cores
        self._card = nvml.Card() if gpu else None
        self._workload = experiment.parse(str(nvidia_memory(9, 0.006)), "circuit", "the reference workload")
        stream = Stream(self._workload, "portable", b"", seeds.tag("reference"), _REFERENCE_SHOTS[rules.reference])
        self._workload_shots = stream.draw_all()[0]
        self._references: dict[int | None, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._references.values():
            worker.close()

    def reference(self) -> float:
        """The session's reference: the median of three segments of the reference workload."""
        cores = self._cores(self._rules.parallel)
        return statistics.median(value for _ in range(3) for value in self._segment(cores))

    def _cores(self, count: int) -> list[int] | None:
        return self._fixed_cores or host.choose_cores(count)

    def _segment(self, cores: list[int] | None) -> list[float]:
        """Microseconds a shot of plain matching at d = 9, on all these cores at once."""
        shots = self._workload_shots
        slots: list[int | None] = [*cores] if cores else [None]
        for core in slots:
            if core not in self._references:
                worker = self._references[core] = Worker(Stopwatch, Code(), core)
                worker.call("build", Recipe("reference", "pymatching"), self._workload, Setting(mode="single"), shots)
                worker.call("warm", shots[:200])
        for core in slots:
            self._references[core].send("lap", 0, len(shots))
        return [round(self._references[core].receive().ns / len(shots) / 1000, 4) for core in slots]

    def prescreen(self) -> list[Prescreen]:
        """Load the card a few times, and refuse it unless it holds its clock."""
        rules, checks = self._rules.gpu, list[Prescreen]()
        if self._card is None or not rules.prescreen:
            return checks
        if find_spec("torch") is None:
            raise HarnessError("The GPU pre-screen needs torch. Install a CUDA build of it.")
        from harness.timing.device import Load

        for _ in range(rules.prescreen_checks):
            time.sleep(_PRESCREEN_REST_S if checks else 0)
            used, watch = self._card.used_bytes(), nvml.Watch(self._card, rules.sample_ms)
            with Worker(Load, Code(), env=self._visible(gpu=True)) as worker:
                worker.call("start", timeout=self._rules.timeout_s)
                with watch:
                    worker.call("run", _PRESCREEN_S, timeout=self._rules.timeout_s)
            checks.append(Prescreen(used_bytes=used, trace=watch.trace))
            if reasons := list(acceptance.prescreen_rejections(checks[-1], rules)):
                raise HarnessError(f"{self._card.name} failed the pre-screen: {'; '.join(reasons)}. Nothing was timed.")
        return checks

    def _visible(self, gpu: bool) -> dict[str, str]:
        """A decoder sees the card that is watched, or none."""
        return {"CUDA_VISIBLE_DEVICES": self._card.uuid if gpu and self._card else ""}

    def finish(
        self,
        run: Run,
        due: Iterable[Contest],
        source_of: Callable[[str], Source],
        beacon: bytes,
        progress: Progress,
    ) -> None:
        """Complete a run, storing each heat as it ends."""
        header = run.header
        run.store()
        randomness = run_randomness(beacon, header.host, header.number)
        for _ in self.run(due, source_of, randomness, header.session_reference, run.heats, progress):
            run.store()
        run.complete = True
        run.store()

    def run(
        self,
        due: Iterable[Contest],
        source_of: Callable[[str], Source],
        randomness: bytes,
        reference: float,
        heats: list[Heat],
        progress: Progress,
    ) -> Iterator[Heat]:
        """Run the heats that `heats` lacks. Each is appended to it, then yielded to be stored."""
        due = list(due)
        with progress.task("Timing", sum(len(contest.slots) for contest in due), "windows") as advance:
            for position, call in enumerate(calls(due, self._rules, randomness, reference, heats)):
                if position == len(heats):
                    heats.append(self.heat(call, source_of(call.contest.set)))
                    yield heats[-1]
                    reasons = acceptance.rejections(heats[-1], self._rules, reference)
                    for reason in dict.fromkeys(reason for against in reasons for reason in against):
                        names = sorted({slot[0] for slot, r in zip(call.slots, reasons, strict=True) if reason in r})
                        where = f"{call.contest.set}, {call.contest.setting}, attempt {call.attempt}"
                        progress.say(f"Rejected {', '.join(names)} on {where}: {reason}.")
                advance(len(call.slots) if call.attempt == 1 else 0)

    def heat(self, call: Call, source: Source) -> Heat:
        cores, rules = self._cores(call.contest.setting.parallel), self._rules
        gpu = call.contest.entrants[call.slots[0][0]].gpu
        watch = nvml.Watch(self._card, rules.gpu.sample_ms) if gpu and self._card else None
        with contextlib.ExitStack() as stack:
            windows = []
            for slot in call.slots:
                windows.append(Running(call, slot, source, rules, self._code, cores, self._visible(gpu)))
                stack.callback(windows[-1].close)
            with host.away_from(cores):
                for window in windows:
                    window.build()
                before = self._segment(cores)
                for window in windows:
                    window.warm()
                stolen, throttled, opened = host.steal_meter(cores), host.throttled_ns(), time.perf_counter_ns()
                with watch or contextlib.nullcontext():
                    self._take_turns(call, windows)
                wall_ns = time.perf_counter_ns() - opened
                steal, throttled = (
                    stolen(),
                    host.since(throttled, host.throttled_ns()),
                )
                after = self._segment(cores)
                for window in windows:
                    window.finish()
            self._check(windows, stack)
        return Heat(
            set=call.contest.set,
            setting=call.contest.setting,
            attempt=call.attempt,
            cores=cores,
            windows=[window.record(watch.trace if watch else None) for window in windows],
            wall_ns=wall_ns,
            steal_ns=steal,
            throttled_ns=throttled,
            reference_before=before,
            reference_after=after,
        )

    def _take_turns(self, call: Call, windows: list[Running]) -> None:
        """In each sweep every window has one slice. The shortest window's slices last `slice_ms`."""
        shortest = min((window.projected_ns for window in windows if window.error is None), default=0.0)
        sweeps = math.floor(shortest / 1e6 / self._rules.slice_ms) if len(windows) > 1 else 1
        sweeps = max(1, min(_MOST_SWEEPS, sweeps))
        for sweep in range(sweeps):
            for i in call.shuffled(range(len(windows)), "sweep", sweep):
                windows[i].lap(sweep, sweeps)

    def _check(self, windows: list[Running], stack: contextlib.ExitStack) -> None:
        """The untimed pass comes last, so that it cannot leave answers behind for a timed one."""
        finished = [window for window in windows if window.error is None]
        envs = {window.slot[0]: window.env for window in finished}
        untimed = {name: stack.enter_context(Worker(Untimed, self._code, env=env)) for name, env in envs.items()}
        for window in finished:
            name = window.slot[0]
            window.check(untimed[name])
            if window.error is not None:  # it may have taken the process with it
                untimed[name].close()
                untimed[name] = stack.enter_context(Worker(Untimed, self._code, env=window.env))
