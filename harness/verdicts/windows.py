"""Which timing windows count: each run replayed against its schedule, and each window judged again."""

from collections import defaultdict
from dataclasses import dataclass, field

from harness.errors import Mismatch
from harness.records.timing import Heat, Measured, Reference, Setting
from harness.registration.plan import Plan
from harness.registration.plan_timing import Timing
from harness.stats.conversion import Conversion
from harness.timing import acceptance, fit, schedule
from harness.timing.runs import Run
from harness.timing.schedule import Call
from harness.verdicts.results import Rejection

Key = tuple[str, Setting, str]
"""A set, a setting and a decoder."""


@dataclass(frozen=True)
class Accepted:
    call: Call
    heat: int
    process: int
    measured: Measured


@dataclass
class Judged:
    run: Run
    conversions: dict[str, Conversion]
    accepted: defaultdict[Key, list[Accepted]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[Rejection] = field(default_factory=list)


Deciding = dict[tuple[str, str], Judged]
"""By host and decoder."""


def judge(plan: Plan, references: dict[str, Reference], beacon: bytes, run: Run) -> Judged:
    header, rules = run.header, plan.timing or Timing()
    name = f"Timing run {header.number} on {header.host}"
    _check_header(plan, references, run, name)
    judged = Judged(
        run, {basis: fit.convert(found.reference, fit.times(found)) for basis, found in header.fits.items()}
    )
    randomness = schedule.run_randomness(beacon, header.host, header.number)
    due = schedule.calls(
        schedule.contests(plan, header.decoders), rules, randomness, header.session_reference, run.heats
    )
    for position, heat in enumerate(run.heats):
        call = next(due, None)
        if call is None or not call.describes(heat):
            found = ", ".join(f"{window.decoder} #{window.process + 1}" for window in heat.windows)
            raise Mismatch(
                f"{name}, heat {position + 1}: expected {call or 'no more heats'}, "
                f"found attempt {heat.attempt} at {heat.set}, {heat.setting} ({found})."
            )
        if problem := _inconsistency(call, heat):
            raise Mismatch(f"{name}, heat {position + 1}: {problem}.")
        for window, reasons in zip(
            heat.windows, acceptance.rejections(heat, rules, header.session_reference), strict=True
        ):
            if window.measured and not reasons:
                accepted = Accepted(call, position, window.process, window.measured)
                judged.accepted[heat.set, heat.setting, window.decoder].append(accepted)
            else:
                place = {"set": heat.set, "setting": str(heat.setting), "attempt": heat.attempt}
                judged.rejected.append(
                    Rejection(**place, decoder=window.decoder, process=window.process, reasons=reasons)
                )
    if run.complete and (call := next(due, None)):
        raise Mismatch(f"{name} is sealed as complete, but lacks {call}.")
    for windows in judged.accepted.values():
        windows.sort(key=lambda window: window.process)
    return judged


def _check_header(plan: Plan, references: dict[str, Reference], run: Run, name: str) -> None:
    header = run.header
    if not plan.timing or not all(d in plan.decoders and header.host in plan.hosts_of(d) for d in header.decoders):
        raise Mismatch(f"{name} times {', '.join(header.decoders)}, which the plan does not time there.")
    if {basis: found.reference for basis, found in header.fits.items()} != references:
        raise Mismatch(f"{name}: its fits are not to the frozen reference CPUs.")
    for basis, found in header.fits.items():
        if found.machine.fingerprint != header.machine.fingerprint:
            raise Mismatch(
                f"{name}: expected a {basis} fit of the machine {header.machine.fingerprint}, "
                f"found one of {found.machine.fingerprint}."
            )
    rules = plan.timing.gpu
    if rules.prescreen and any(map(plan.on_gpu, header.decoders)):
        passed = sum(not any(acceptance.prescreen_rejections(check, rules)) for check in header.prescreen)
        if passed != rules.prescreen_checks:
            raise Mismatch(f"{name}: expected {rules.prescreen_checks} passed pre-screen checks, found {passed}.")


def _inconsistency(call: Call, heat: Heat) -> str | None:
    for window in heat.windows:
        if (m := window.measured) is None:
            continue
        entrant = call.contest.entrants[window.decoder]
        if m.shots != (expected := entrant.shots * heat.setting.parallel):
            return f"expected {expected} shots of {window.decoder}, found {m.shots}"
        if entrant.gpu and m.gpu is None:
            return f"{window.decoder} runs on a GPU, but its window has no record of the card"
        if not 0 < sum(m.slice_ns) <= m.wall_ns:
            return f"{window.decoder} spent {sum(m.slice_ns)} ns decoding in a window of {m.wall_ns} ns"
        if heat.setting.mode != "batched" and (total := int(m.times().sum())) != sum(m.slice_ns):
            return f"the latencies of {window.decoder} add up to {total} ns, and its slices to {sum(m.slice_ns)} ns"
    return None


def deciding(judged: list[Judged]) -> Deciding:
    """For each host and decoder, the first complete run. Later ones are only listed."""
    first: Deciding = {}
    for one in judged:
        for decoder in one.run.header.decoders if one.run.complete else ():
            first.setdefault((one.run.header.host, decoder), one)
    return first
