"""What can be observed of the host. Nothing here changes its settings, and a missing probe gives None."""

import contextlib
import os
import platform
import resource
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import psutil

from harness import __version__, files
from harness.errors import HarnessError
from harness.records.timing import Machine
from harness.workers.process import available_cores

TICK_NS = 10_000_000
"""The unit in which Linux reports steal."""

_CPUS = "/sys/devices/system/cpu"


def _read(path: str | Path) -> str | None:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


def _field(path: str | Path, key: str) -> str | None:
    """The value on the line of a kernel file that starts with `key`."""
    lines = [line for line in (_read(path) or "").splitlines() if line.startswith(key)]
    return lines[0].removeprefix(key).strip(" \t:") if lines else None


def machine() -> Machine:
    cores = available_cores()
    cpu = _field("/proc/cpuinfo", "model name") or platform.processor() or platform.machine()
    identity = [
        _read("/etc/machine-id"),
        platform.node(),
        cpu,
        _field("/proc/cpuinfo", "cpu family"),
        os.cpu_count(),
    ]
    no_turbo, boost, smt = (
        _read(f"{_CPUS}/{name}") for name in ("intel_pstate/no_turbo", "cpufreq/boost", "smt/active")
    )
    return Machine(
        fingerprint=files.sha256(repr(identity).encode())[:16],
        system=platform.platform(),
        cpu=cpu,
        cores=cores,
        governor=_read(f"{_CPUS}/cpu{max(cores or [0])}/cpufreq/scaling_governor"),
        turbo=no_turbo == "0" if no_turbo else boost == "1" if boost else None,
        smt=smt == "1" if smt else None,
        versions={"python": platform.python_version(), "qec-harness": __version__}
        | {name: metadata.version(name) for name in ("numpy", "pymatching", "stim")},
    )


def physical_cores() -> list[list[int]] | None:
    """The inherited cores, grouped by the physical core that they share."""
    groups: dict[str, list[int]] = {}
    for core in available_cores() or ():
        groups.setdefault(_read(f"{_CPUS}/cpu{core}/topology/thread_siblings_list") or str(core), []).append(core)
    return list(groups.values()) or None


def choose_cores(count: int) -> list[int] | None:
    """One core from each of `count` physical cores: idle ones first, then those furthest from core 0."""
    groups = physical_cores()
    if groups is None:
        return None
    if count > len(groups):
        raise HarnessError(f"timing.parallel needs {count} physical cores, and this process may use {len(groups)}.")
    before = {core: _ticks(core) for group in groups for core in group}
    time.sleep(0.05)
    busy = {core: sum(_ticks(core)[:3]) - sum(ticks[:3]) > 1 for core, ticks in before.items()}
    groups.sort(key=lambda group: (any(busy[core] for core in group), -group[0]))
    return [group[0] for group in groups[:count]]


@contextlib.contextmanager
def away_from(cores: list[int] | None) -> Iterator[None]:
    """Keep this thread, and those that it starts, off the timed cores and their siblings, if there are others."""
    inherited = available_cores()
    others = [c for group in physical_cores() or () if set(group).isdisjoint(cores or ()) for c in group]
    others = others or [core for core in inherited or () if core not in (cores or ())]
    if inherited is None or not others:
        yield
        return
    os.sched_setaffinity(0, others)
    try:
        yield
    finally:
        os.sched_setaffinity(0, inherited)


def allowed_cores(pid: int, *, children: bool) -> set[int]:
    """Every core that any thread of a process may run on. Empty where there is no affinity."""
    allowed: set[int] = set()
    if available_cores() is None:
        return allowed
    family = [pid]
    with contextlib.suppress(psutil.Error):
        family += [child.pid for child in psutil.Process(pid).children(recursive=True)] if children else []
    for member in family:
        for thread in Path(f"/proc/{member}/task").glob("*"):
            with contextlib.suppress(ProcessLookupError):
                allowed |= os.sched_getaffinity(int(thread.name))
    return allowed


def _ticks(core: int) -> list[int]:
    return [int(word) for word in (_field("/proc/stat", f"cpu{core} ") or "").split()]


def steal_meter(cores: list[int] | None) -> Callable[[], int | None]:
    """Gives the most time that a hypervisor has taken from any one of these cores since now."""
    before = {core: _ticks(core) for core in cores or ()}

    def stolen() -> int | None:
        if not before or any(len(ticks) < 8 for ticks in before.values()):
            return None
        return max(_ticks(core)[7] - ticks[7] for core, ticks in before.items()) * TICK_NS

    return stolen


def throttled_ns(mounts: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int | None:
    """The time for which the CPU quota of this cgroup, or of any above it, has held processes back."""
    found = []
    for line in (_read(membership) or "").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            for level in [Path(group), *Path(group).parents]:
                stat = mounts / controllers / level.relative_to("/") / "cpu.stat"
                if (microseconds := _field(stat, "throttled_usec")) is not None:
                    found.append(int(microseconds) * 1000)
                elif (nanoseconds := _field(stat, "throttled_time")) is not None:
                    found.append(int(nanoseconds))
    return sum(found) if found else None


def wait_ns() -> int | None:
    """The time that this thread has been ready to run while another had its core."""
    words = (_read("/proc/thread-self/schedstat") or "").split()
    return int(words[1]) if len(words) == 3 and words[2] != "0" else None


def read_bytes() -> int | None:
    """What this process has read from disk, leaving out the page cache."""
    count = _field("/proc/self/io", "read_bytes")
    return int(count) if count else None


def peak_bytes() -> int:
    """The most memory that this process has held. On Linux, getrusage would count its parent's too."""
    kilobytes = _field("/proc/self/status", "VmHWM")
    return int(kilobytes.split()[0]) * 1024 if kilobytes else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def since(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before
