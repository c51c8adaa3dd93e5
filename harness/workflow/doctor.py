"""`doctor`: what this host can and cannot control or observe."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from harness.errors import HarnessError
from harness.records.base import Record
from harness.registration.git import Git
from harness.timing import host, nvml
from harness.timing.stopwatch import timer_ns

_LOOK_S = 0.5


class Finding(Record):
    item: str
    found: str | None
    """None if the host cannot tell."""
    meaning: str


class Findings(Record):
    findings: list[Finding]


def doctor() -> Findings:
    """Observe the host for a moment. Nothing is changed."""
    return Findings(findings=[Finding(item=i, found=f, meaning=m) for i, f, m in [*_software(), *_cpu(), *_gpu()]])


def _software() -> Iterator[tuple[str, str | None, str]]:
    try:
        git = Git(Path.cwd()).run("--version")
    except HarnessError:
        git = "not installed"
    yield "git", git, "register, gate and audit need it"
    machine = host.machine()
    yield "versions", ", ".join(f"{name} {version}" for name, version in machine.versions.items()), ""
    yield (
        "machine",
        f"{machine.cpu} ({machine.fingerprint})",
        "a fit to a reference CPU belongs to this fingerprint",
    )


def _cpu() -> Iterator[tuple[str, str | None, str]]:
    machine, groups, cores = host.machine(), host.physical_cores(), host.choose_cores(1)
    switch = {True: "on", False: "off", None: None}
    if groups:
        yield (
            "pinning",
            f"{len(groups)} physical cores; would time on core {cores and cores[0]}",
            "with only one, the harness shares the timed core",
        )
    else:
        yield "pinning", "not available", "accuracy and audits work in full; timing is marked as unpinned"
    yield "governor", machine.governor, '"performance" keeps the clock steady'
    yield "turbo", switch[machine.turbo], "with turbo, the clock depends on the other cores' load"
    yield "SMT", switch[machine.smt], "work on a timed core's sibling slows it unseen"
    wait, stolen, throttled = host.wait_ns(), host.steal_meter(machine.cores), host.throttled_ns()
    end = time.monotonic() + _LOOK_S
    while time.monotonic() < end:
        pass
    losses = host.since(wait, host.wait_ns()), stolen(), host.since(throttled, host.throttled_ns())
    probes = [
        ("run-queue wait", "shows other processes on the timed core"),
        ("steal", "shows a hypervisor taking the core"),
        ("cgroup throttling", "shows a CPU quota"),
    ]
    for (item, meaning), lost in zip(probes, losses, strict=True):
        yield item, None if lost is None else f"{lost / 1e9 / _LOOK_S:.1%} of a busy {_LOOK_S} s", meaning
    yield (
        "disk reads",
        None if host.read_bytes() is None else "observable",
        "shows a decoder reading from disk while timed",
    )
    yield "timer", f"{timer_ns()} ns", "is part of every timed call, and is not subtracted"


def _gpu() -> Iterator[tuple[str, str | None, str]]:
    try:
        card = nvml.Card()
    except HarnessError as error:
        yield "GPU", "none chosen", str(error)
        return
    sample, (most, _), processes = card.sample(0.0), card.limits(), card.processes()
    yield "GPU", f"{card.name} ({card.uuid})", "decoders with gpu = true are timed on it"
    yield (
        "GPU clock",
        None if sample.sm_mhz is None else f"{sample.sm_mhz} of {most} MHz",
        "a low clock rejects a window",
    )
    yield (
        "GPU clock events",
        None if sample.reasons is None else hex(sample.reasons),
        "slowdowns reject a window",
    )
    yield (
        "GPU counters",
        ", ".join(k for k, v in card.counters().items() if v is not None) or None,
        "show slowdowns between samples",
    )
    yield (
        "GPU processes",
        None if processes is None else str(len(processes)),
        "any other process rejects a window",
    )
    yield (
        "torch",
        "installed" if find_spec("torch") else "not installed",
        "device times and the pre-screen need a CUDA build",
    )
