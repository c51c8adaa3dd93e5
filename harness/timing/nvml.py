"""Watching an NVIDIA card through NVML. A call that the card does not support gives None."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any, Self

import pynvml

from harness.errors import HarnessError
from harness.records.timing import GpuSample, GpuTrace
from harness.timing.acceptance import COUNTERS
from harness.timing.host import since

_LISTING_S = 1.0
"""Listing processes takes a lock in the driver, so it is done far less often than sampling."""


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except pynvml.NVMLError:
        return None


def uuids() -> list[str]:
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return [pynvml.nvmlDeviceGetUUID(handle) for handle in handles]
    except pynvml.NVMLError as error:
        raise HarnessError(f"No NVIDIA card can be watched here (NVML: {error}).") from None


class Card:
    """The card that CUDA_VISIBLE_DEVICES names by UUID, or the only one. NVML's numbers are not CUDA's."""

    def __init__(self) -> None:
        present, wanted = uuids(), os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
        if wanted.startswith("MIG-"):
            raise HarnessError("A MIG slice shares its card with work that cannot be seen. Time on a whole card.")
        matching = [uuid for uuid in present if uuid.startswith(wanted)] if wanted.startswith("GPU-") else present
        if len(matching) != 1:
            raise HarnessError(f"Set CUDA_VISIBLE_DEVICES to the UUID of the card to time on: {', '.join(present)}.")
        self.uuid = matching[0]
        self._handle = pynvml.nvmlDeviceGetHandleByUUID(self.uuid)
        self.name: str = pynvml.nvmlDeviceGetName(self._handle)

    def sample(self, seconds: float) -> GpuSample:
        reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, self._handle)
        if reasons is None:  # its name before driver 535
            reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, self._handle)
        return GpuSample(
            seconds=round(seconds, 4),
            sm_mhz=_ask(pynvml.nvmlDeviceGetClockInfo, self._handle, pynvml.NVML_CLOCK_SM),
            reasons=reasons,
            power_limit_mw=_ask(pynvml.nvmlDeviceGetEnforcedPowerLimit, self._handle),
        )

    def processes(self) -> list[int] | None:
        running = _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, self._handle)
        return None if running is None else [process.pid for process in running]

    def used_bytes(self) -> int | None:
        memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, self._handle, pynvml.nvmlMemory_v2)
        return None if memory is None else int(memory.used)

    def counters(self) -> dict[str, int | None]:
        """The call succeeds even where single fields fail."""
        fields = _ask(pynvml.nvmlDeviceGetFieldValues, self._handle, [field for field, _ in COUNTERS.values()])
        members = {
            pynvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
            pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG: "ulVal",
            pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
            pynvml.NVML_VALUE_TYPE_SIGNED_LONG_LONG: "sllVal",
        }
        found: dict[str, int | None] = dict.fromkeys(COUNTERS)
        for name, field in zip(COUNTERS, fields or (), strict=False):
            if field.nvmlReturn == pynvml.NVML_SUCCESS and field.valueType in members:
                found[name] = getattr(field.value, members[field.valueType])
        return found

    def limits(self) -> tuple[int | None, int | None]:
        """The maximum SM clock and the default power limit."""
        return (
            _ask(pynvml.nvmlDeviceGetMaxClockInfo, self._handle, pynvml.NVML_CLOCK_SM),
            _ask(pynvml.nvmlDeviceGetPowerManagementDefaultLimit, self._handle),
        )


class Watch:
    """Make it before the timed process starts, and enter it for the window. Then read `trace`."""

    trace: GpuTrace

    def __init__(self, card: Card, sample_ms: float) -> None:
        self._card, self._period = card, sample_ms / 1000
        self._processes = [card.processes()]
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        self._processes.append(self._card.processes())
        self._counters = self._card.counters()
        self._opened = time.monotonic()
        self._samples = [self._card.sample(0.0)]
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()
        return self

    def _follow(self) -> None:
        listed = 0.0
        while not self._closing.wait(self._period):
            seconds = time.monotonic() - self._opened
            self._samples.append(self._card.sample(seconds))
            if seconds - listed >= _LISTING_S:
                listed = seconds
                self._processes.append(self._card.processes())

    def __exit__(self, *_: object) -> None:
        seconds = time.monotonic() - self._opened
        self._closing.set()
        self._thread.join()
        max_sm_mhz, default_power_limit_mw = self._card.limits()
        self.trace = GpuTrace(
            uuid=self._card.uuid,
            name=self._card.name,
            seconds=round(seconds, 4),
            max_sm_mhz=max_sm_mhz,
            default_power_limit_mw=default_power_limit_mw,
            samples=self._samples,
            throttled_ns={name: since(self._counters[name], now) for name, now in self._card.counters().items()},
            processes=[*self._processes, self._card.processes()],
        )
