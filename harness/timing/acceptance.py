"""Whether a window counts: a pure function of its recorded samples and the frozen limits."""

import itertools
import statistics
from collections.abc import Iterator

from harness.records.timing import GpuTrace, Heat, Measured, Prescreen, Window
from harness.registration.plan_timing import GpuRules, Timing
from harness.timing import labels
from harness.timing.host import TICK_NS

POWER_CAP = 0x4
COUNTERS = {
    "software power cap": (74, POWER_CAP),
    "sync boost": (76, 0x10),
    "software thermal slowdown": (269, 0x20),
    "hardware thermal slowdown": (270, 0x40),
    "hardware power brake": (271, 0x80),
}
"""NVML's field for each cumulative counter, and the clock-event bit that goes with it."""

_REASONS = {bit: name for name, (_, bit) in COUNTERS.items()} | {
    0x1: "idle",
    0x2: "application clocks",
    0x8: "hardware slowdown",
    0x100: "display clock",
}


def rejections(heat: Heat, rules: Timing, session_reference: float) -> list[list[str]]:
    """For each window of a heat, why it does not count.

    A disturbed host rejects the whole heat, so that the windows that count always shared their
    conditions. A decoder's own fault rejects only its window.
    """
    host = list(_disturbances(heat, rules, session_reference))
    return [list(_faults(window, heat, rules)) + host for window in heat.windows]


def is_final(window: Window, rules: Timing) -> bool:
    """Whether the decoder failed on its timing shots. A new attempt has new shots, and would hide the hard ones."""
    m = window.measured
    allowed = max(rules.max_mismatch, rules.max_engine_mismatch if labels.engine_of(window.decoder) else 0)
    return window.on_shots if m is None else m.mismatches > allowed * m.shots


def _disturbances(heat: Heat, rules: Timing, session_reference: float) -> Iterator[str]:
    measured = [window.measured for window in heat.windows if window.measured]
    wait = max((min(1.0, (m.wait_ns or 0) / m.wall_ns) for m in measured), default=0.0)
    if wait > rules.max_wait:
        yield f"another process had the core for {wait:.1%} of a window (limit {rules.max_wait:.1%})"
    if (heat.steal_ns or 0) > rules.max_steal * heat.wall_ns + 2 * TICK_NS:
        yield f"the hypervisor took {(heat.steal_ns or 0) / heat.wall_ns:.1%} of the time (limit {rules.max_steal:.1%})"
    if (heat.throttled_ns or 0) > rules.max_throttled_ns:
        yield f"the cgroup's CPU quota held processes back for {(heat.throttled_ns or 0) / 1e6:.1f} ms"
    if rules.reference == "reject":
        for when, values in (("before", heat.reference_before), ("after", heat.reference_after)):
            if (ratio := max(values) / session_reference) > rules.max_reference_ratio:
                yield f"the reference workload took {ratio:.2f} times its usual time {when} the window"
            if (spread := max(values) / min(values)) > rules.max_reference_spread:
                yield f"the reference workload differed {spread:.2f}-fold between cores {when} the window"


def _faults(window: Window, heat: Heat, rules: Timing) -> Iterator[str]:
    m = window.measured
    if m is None:
        yield (window.error or "it recorded nothing").rstrip(".")
        return
    if is_final(window, rules):
        yield f"{m.mismatches:,} of its {m.shots:,} timed answers differ from the untimed pass"
    if heat.cores and (strays := sorted(set(m.allowed_cores or ()) - set(heat.cores))):
        yield f"it had threads or processes on cores {strays}, outside {heat.cores}"
    if m.cpu_ns > rules.max_cpu * m.wall_ns + 100_000:
        yield f"it used {m.cpu_ns / m.wall_ns:.2f} cores at once"
    if (m.repeat_gain or 0) > rules.max_repeat_gain and m.repeats > rules.max_repeats * m.shots:
        yield (
            f"it caches answers: a syndrome seen before is {m.repeat_gain:.0f} times faster, "
            f"and {m.repeats / m.shots:.0%} of the timing shots repeat one"
        )
    if (m.read_bytes or 0) > rules.max_read_bytes:
        yield f"it read {m.read_bytes:,} bytes from disk"
    if m.gpu:
        yield from gpu_rejections(m.gpu, rules.gpu, heat.setting.parallel)


def gpu_rejections(trace: GpuTrace, rules: GpuRules, processes: int = 1) -> Iterator[str]:
    yield from _interference(trace, rules.allowed_reasons, processes)
    times = [0.0, *(sample.seconds for sample in trace.samples), trace.seconds]
    if not trace.samples:
        yield "the card was not sampled"
    elif (gap := max(b - a for a, b in itertools.pairwise(times))) > rules.max_gap_s:
        yield f"the card went unsampled for {gap:.2f} s"
    clocks = [s.sm_mhz for s in trace.samples if s.sm_mhz is not None and not (s.reasons or 0) & POWER_CAP]
    if clocks and trace.max_sm_mhz and min(clocks) < rules.min_clock * trace.max_sm_mhz:
        yield f"the card's clock fell to {min(clocks)} of {trace.max_sm_mhz} MHz"


def prescreen_rejections(check: Prescreen, rules: GpuRules) -> Iterator[str]:
    trace = check.trace
    yield from _interference(trace, GpuRules().allowed_reasons, 1)
    clocks = [sample.sm_mhz for sample in trace.samples if sample.sm_mhz is not None]
    if not clocks or not trace.max_sm_mhz:
        yield "the card does not report its clock"
    elif (share := statistics.median(clocks) / trace.max_sm_mhz) < rules.prescreen_clock:
        yield f"under load the card's median clock is {share:.1%} of its maximum (limit {rules.prescreen_clock:.1%})"
    if (check.used_bytes or 0) >= rules.prescreen_used_mib * 2**20:
        yield f"{(check.used_bytes or 0) / 2**20:.0f} MiB were in use on the idle card"


def _interference(trace: GpuTrace, allowed: int, processes: int) -> Iterator[str]:
    seen = 0
    for sample in trace.samples:
        seen |= sample.reasons or 0
    for name, (_, bit) in COUNTERS.items():  # the counters also see what falls between two samples
        seen |= bit if trace.throttled_ns.get(name) else 0
    for bit in (1 << i for i in range(seen.bit_length())):
        if seen & bit & ~allowed:
            yield f"the card's clock was held by: {_REASONS.get(bit, f'reason {bit:#x}')}"
    limits = [sample.power_limit_mw for sample in trace.samples if sample.power_limit_mw is not None]
    if limits and min(limits) < (trace.default_power_limit_mw or 0):
        yield f"the card's power limit was lowered to {min(limits) / 1000:.0f} W"
    # Inside a container a process cannot recognise its own id, so ids are only counted.
    listings = [listing or [] for listing in trace.processes] or [[]]
    if listings[0] or max(len({*itertools.chain(*listings)}), *map(len, listings)) > processes:
        yield "another process was on the card"


def unknown_probes(heat: Heat) -> set[str]:
    """What the host could not observe. Such a probe rejects nothing, and is never reported as clean."""
    probes: list[tuple[str, object]] = [
        ("pinning", heat.cores),
        ("steal", heat.steal_ns),
        ("cgroup throttling", heat.throttled_ns),
    ]
    for window in heat.windows:
        probes += _probes(window.measured) if window.measured else []
    return {name for name, value in probes if value is None}


def _probes(m: Measured) -> Iterator[tuple[str, object]]:
    yield from [("run-queue wait", m.wait_ns), ("disk reads", m.read_bytes)]
    yield "caching", m.repeat_gain if m.repeats else 0
    if trace := m.gpu:
        yield from [("GPU clock", trace.max_sm_mhz), ("GPU power limit", trace.default_power_limit_mw)]
        yield from (("GPU processes", listing) for listing in trace.processes)
        yield from ((f"GPU counter: {name}", trace.throttled_ns.get(name)) for name in COUNTERS)
        for s in trace.samples:
            yield from [
                ("GPU clock", s.sm_mhz),
                ("GPU clock events", s.reasons),
                ("GPU power limit", s.power_limit_mw),
            ]
