"""Raw timing samples. None of these records holds a verdict: acceptance is computed from them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from harness.errors import Mismatch
from harness.records import packed
from harness.records.base import Record

Mode = Literal["single", "batched", "device"]


class Machine(Record):
    """None, here and below, means that the host has no such probe."""

    fingerprint: str
    system: str
    cpu: str
    cores: list[int] | None
    governor: str | None
    turbo: bool | None
    smt: bool | None
    versions: dict[str, str]


class GpuSample(Record):
    seconds: float
    sm_mhz: int | None
    reasons: int | None
    power_limit_mw: int | None


class GpuTrace(Record):
    """A card during one window, which opened at 0 and closed at `seconds`."""

    uuid: str
    name: str
    seconds: float
    max_sm_mhz: int | None
    default_power_limit_mw: int | None
    samples: list[GpuSample]
    processes: list[list[int] | None]
    """The ids of the compute processes on the card, in each listing from before to after the window."""
    throttled_ns: dict[str, int | None]
    """How far each cumulative counter moved."""


class Prescreen(Record):
    used_bytes: int | None
    trace: GpuTrace


class Setting(Record):
    mode: Mode
    batch: int = 1
    parallel: int = 1

    def __str__(self) -> str:
        if self.mode != "batched":
            return self.mode
        return f"batched ({self.batch:,}" + (f" in {self.parallel} processes)" if self.parallel > 1 else ")")


class Measured(Record):
    """What a window that ran to its end recorded. Probes add up over its slices, and take its worst process."""

    shots: int = Field(gt=0)
    slice_ns: list[int]
    """Time inside the decoder's calls, by slice. With several processes, the slowest one's."""
    latencies: str | None
    """Each shot's time at batch 1, as `encode_times` writes them."""
    failed: list[int] | None
    wall_ns: int = Field(gt=0)
    cpu_ns: int
    wait_ns: int | None
    read_bytes: int | None
    allowed_cores: list[int] | None
    """Every core that any of its threads or child processes was allowed on after any slice."""
    answers_sha256: str
    mismatches: int
    """Shots that the untimed pass answered differently."""
    repeats: int
    """Shots whose syndrome the process had seen before."""
    repeat_gain: float | None
    """How many times faster it decoded some new syndromes the second time."""
    build_ns: int
    first_call_ns: int
    peak_bytes: int
    timer_ns: int
    gpu: GpuTrace | None

    @property
    def us_per_shot(self) -> float:
        return sum(self.slice_ns) / self.shots / 1000

    def times(self) -> NDArray[np.int64]:
        try:
            planes = packed.decode(self.latencies or "", 8 * self.shots)
            return np.frombuffer(planes, np.uint8).reshape(8, self.shots).T.copy().view("<i8").ravel()
        except ValueError as error:
            raise Mismatch(f"A window's latencies are damaged ({error}).") from error


def encode_times(times: NDArray[np.int64]) -> str:
    """Byte 0 of every time, then byte 1, and so on: the high bytes are zero and compress away."""
    return packed.encode(times.astype("<i8").view(np.uint8).reshape(-1, 8).T.tobytes())


class Window(Record):
    decoder: str
    process: int
    measured: Measured | None = None
    error: str | None = None
    on_shots: bool = False
    """Whether the error came after the warm-up."""


class Heat(Record):
    """Windows that ran together, taking turns in slices, or one window that ran whole."""

    format: Literal["qec-harness/heat/1"] = "qec-harness/heat/1"
    set: str
    setting: Setting
    attempt: int
    cores: list[int] | None
    windows: list[Window]
    wall_ns: int = Field(gt=0)
    steal_ns: int | None
    """On the timed core that lost most."""
    throttled_ns: int | None
    reference_before: list[PositiveFloat] = Field(min_length=1)
    """Microseconds a shot of the reference workload, on each timed core."""
    reference_after: list[PositiveFloat] = Field(min_length=1)


class ReferencePoint(Record):
    decoder: Literal["pymatching", "pymatching-correlated"]
    d: int = Field(ge=3, le=101)
    p: float = Field(gt=0, lt=0.5)
    us_per_round: float = Field(gt=0)


class Reference(Record):
    """Published single-shot times on a reference CPU."""

    title: str
    source: str
    points: list[ReferencePoint]


class Fit(Record):
    """This host's times at a reference's points."""

    format: Literal["qec-harness/fit/1"] = "qec-harness/fit/1"
    machine: Machine
    reference: Reference
    session_reference: PositiveFloat
    heats: list[Heat]


class RunHeader(Record):
    format: Literal["qec-harness/timing-run/1"] = "qec-harness/timing-run/1"
    freeze: str
    host: str
    number: int
    decoders: list[str]
    machine: Machine
    session_reference: PositiveFloat
    prescreen: list[Prescreen]
    fits: dict[str, Fit]


class RunSeal(Record):
    """Marks a run as complete, with the hash of each of its files."""

    format: Literal["qec-harness/timing-seal/1"] = "qec-harness/timing-seal/1"
    files: dict[str, str]
