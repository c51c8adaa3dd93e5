"""The `[timing]` table of a plan."""

from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from harness.records.timing import Mode, Setting
from harness.registration.settings import Count, Positive, Settings, Share

RAW = "raw"


class _Profiled(Settings):
    """Settings whose `profile` chooses the defaults of the others."""

    profiles: ClassVar[dict[str, dict[str, object]]]

    @model_validator(mode="before")
    @classmethod
    def _apply_profile(cls, data: Any) -> Any:
        return cls.profiles.get(str(data.get("profile")), {}) | data if isinstance(data, dict) else data


class GpuRules(_Profiled):
    profiles: ClassVar = {"strict": {"allowed_reasons": 0x1, "min_clock": 0.97}}

    profile: Literal["own-power-cap", "strict"] = "own-power-cap"
    """Whether a workload may run into the card's own power cap."""
    allowed_reasons: int = Field(0x7, ge=0)
    """The NVML clock-event bits that do not reject a window."""
    min_clock: Share = 0.9
    """The lowest SM clock, as a share of the maximum, in a sample that is not at the power cap."""
    max_gap_s: Positive = 1.0
    """The longest time without a sample."""
    sample_ms: Positive = 100.0
    """The time between samples."""
    prescreen: bool = False
    """Load the card before timing, and stop if it does not hold its clock. Needs torch."""
    prescreen_checks: Count = 5
    """How many times the pre-screen loads the card, for 3 s each."""
    prescreen_clock: Share = 0.97
    """The lowest median SM clock in the pre-screen, as a share of the maximum."""
    prescreen_used_mib: Positive = 64.0
    """The pre-screen needs less memory than this in use on the idle card."""


class Timing(_Profiled):
    profiles: ClassVar = {"paper": {"slice_ms": 0.0, "max_wait": 1.0, "max_steal": 1.0, "reference": "reject"}}

    modes: list[Mode] = Field(["single", "batched"], min_length=1)
    """One shot a call, batches, or a GPU decoder's time on the card."""
    processes: int = Field(3, ge=1, le=50)
    """Fresh processes for each decoder."""
    attempts: int = Field(3, ge=1, le=10)
    """How often a window is tried before its comparisons are not established."""
    shots: Count | None = Field(None, le=10**7)
    """Timing shots in a window. By default the freeze sizes them from the decoders' speeds."""
    warmup: Count = Field(200, le=10**6)
    """Untimed shots before a window; in batched mode, at least one batch."""
    batch: Count = 4096
    """Shots a call in batched mode."""
    batch_sweep: list[Count] = []
    """More batch sizes to time. They are reported, and no claim rests on them."""
    parallel: int = Field(1, ge=1, le=1024)
    """Pinned processes that share the work of a batched window."""
    bases: list[str] = []
    """Reference CPUs to convert times to, beside the raw times, such as "grace"."""
    noise_floor: str | None = None
    """A decoder to time against itself as well."""
    deadline_us: Positive | None = None
    """Also report the failure rate when an answer later than this counts as wrong."""
    round_us: Positive | None = None
    """Also report the backlog when a syndrome round takes this long."""
    profile: Literal["shared", "paper"] = "shared"
    """The defaults of the limits below: for a shared machine, or a dedicated one."""
    slice_ms: float = Field(10.0, ge=0)
    """How long a process runs before the next takes its turn. 0 runs whole windows."""
    timeout_s: Positive = 600.0
    """A process that takes longer than this over one step has hung."""
    max_wait: Share = 0.03
    """The share of a window that may be spent waiting for the core."""
    max_steal: Share = 0.05
    """The share of the time that a hypervisor may take, beyond two clock ticks."""
    max_throttled_ns: int = Field(0, ge=0)
    """How long the CPU quota of the cgroup may hold the processes back."""
    max_read_bytes: int = Field(0, ge=0)
    """How much a timed process may read from disk."""
    max_cpu: float = Field(1.05, ge=1)
    """The most CPU time that a process may use in a second of wall time."""
    max_mismatch: Share = 0.0
    """The share of timed answers that may differ from the untimed pass."""
    max_engine_mismatch: Share = 0.001
    """The share of shots that another engine may decide otherwise than the decoder's own."""
    max_repeat_gain: float = Field(4.0, ge=1)
    """A decoder that is this much faster on a syndrome that it has seen counts as caching."""
    max_repeats: Share = 0.01
    """The share of timing shots that may repeat a syndrome, for a decoder that caches."""
    reference: Literal["report", "reject"] = "report"
    """Whether the reference workload can reject a window."""
    max_reference_ratio: float = Field(1.10, ge=1)
    """The slowest reference value over the session's."""
    max_reference_spread: float = Field(1.06, ge=1)
    """The slowest reference value over the fastest, across the timed cores."""
    gpu: GpuRules = Field(default_factory=GpuRules)

    def claimed(self) -> list[Setting]:
        """The settings that claims are judged on, one for each mode."""
        batched = Setting(mode="batched", batch=self.batch, parallel=self.parallel)
        return [batched if mode == "batched" else Setting(mode=mode) for mode in dict.fromkeys(self.modes)]

    def settings(self) -> list[Setting]:
        sweep = [Setting(mode="batched", batch=batch, parallel=self.parallel) for batch in self.batch_sweep]
        return list(dict.fromkeys(self.claimed() + sweep))
