"""The shape of `results.json` and of `compare --json`. docs/results.md describes each field."""

from typing import Literal

from harness import errors
from harness.records.base import Record
from harness.records.timing import Machine, Mode
from harness.registration.status import Status

Interval = tuple[float, float]
Outcome = Literal["better", "worse", "non-inferior", "inconclusive"]
Verdict = Literal["holds", "fails", "not established"]

EXIT_STATUS: dict[Verdict, int] = {
    "holds": errors.HOLDS,
    "fails": errors.FAILS,
    "not established": errors.NOT_ESTABLISHED,
}


class DecoderResult(Record):
    shots: int
    failures: int
    gave_up: int
    rate: float
    interval: Interval


class SetResult(Record):
    shots: int
    planned_shots: int
    sampler: str
    decoders: dict[str, DecoderResult]


class Comparison(Record):
    set: str
    candidate: str
    against: str
    shots: int
    only_candidate_fails: int
    only_against_fails: int
    both_fail: int
    difference: float
    test: Literal["mcnemar", "sequential"]
    alpha: float
    p_value: float
    log10_p: float
    interval: Interval
    outcome: Outcome
    margin: float | None
    margin_method: Literal["exact", "newcombe"] | None
    margin_log10_p: float | None
    upper_bound: float | None


class Percentile(Record):
    us: float
    interval: Interval


class Deadline(Record):
    us: float
    shots: int
    late: int
    failures: int
    interval: Interval


class Backlog(Record):
    round_us: float
    load: float
    most_rounds: float
    final_rounds: float


class Time(Record):
    set: str
    decoder: str
    mode: Mode
    batch: int
    parallel: int
    host: str
    run: int
    shots: int
    us_per_shot: list[float]
    mean_us: float
    us_per_round: float | None
    factors: dict[str, float]
    percentiles: dict[str, Percentile]
    max_us: float | None
    deadline: Deadline | None
    backlog: Backlog | None
    self_speedup: float | None
    build_ms: float
    first_call_us: float
    peak_mb: float
    timer_ns: int


class SpeedUp(Record):
    set: str
    candidate: str
    against: str
    mode: Mode
    host: str
    basis: str
    slowest_vs_fastest: float
    mean: float
    fastest_vs_slowest: float
    chance: float
    interleaved: bool
    flags: list[str]


class Rejection(Record):
    set: str
    setting: str
    attempt: int
    decoder: str
    process: int
    reasons: list[str]


class FitResult(Record):
    title: str
    common: float
    use_common: bool
    factors: dict[str, float]
    spreads: dict[str, float]


class RunResult(Record):
    host: str
    number: int
    decoders: list[str]
    complete: bool
    decides: list[str]
    machine: Machine
    gpu: str | None
    windows: int
    rejected: list[Rejection]
    missing: list[Rejection]
    unknown: list[str]
    reference_ratio: Interval | None
    mean_us: dict[str, float]
    fits: dict[str, FitResult]


class ClaimResult(Record):
    name: str
    verdict: Verdict
    statement: str
    reasons: list[str]
    family: str | None
    log10_p: float | None
    adjusted_log10_p: float | None


class WitnessResult(Record):
    name: str
    time: str


class Provenance(Record):
    commit: str
    freeze_sha256: str
    chain: str
    round: int
    round_time: str
    randomness: str | None
    witnesses: list[WitnessResult]


class Results(Record):
    format: Literal["qec-harness/results/1"] = "qec-harness/results/1"
    name: str
    title: str
    status: Status
    status_reason: str
    marks: list[str]
    provenance: Provenance | None
    seed: int | None
    sets: dict[str, SetResult]
    comparisons: list[Comparison]
    times: list[Time]
    speedups: list[SpeedUp]
    timing_runs: list[RunResult]
    claims: list[ClaimResult]
    notes: list[str]

    @property
    def exit_status(self) -> int:
        return errors.worst(EXIT_STATUS[claim.verdict] for claim in self.claims)
