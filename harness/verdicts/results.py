"""The shape of `results.json` and of `compare --json`. docs/results.md describes each field."""

from typing import Literal

from pydantic import JsonValue

from harness import errors
from harness.records.base import Record
from harness.records.calibration import Frontier
from harness.records.timing import Machine, Mode
from harness.registration.plan import Ranking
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
    discarded: int
    rate: float
    interval: Interval
    per_round: float | None
    per_round_interval: Interval | None


class SetResult(Record):
    shots: int
    planned_shots: int
    discarded: int
    sampler: str
    detectors: int | None
    observables: int | None
    qubits: int | None
    rounds: int | None
    distance: int | None
    p: float | None
    series: str
    decoders: dict[str, DecoderResult]


class DecoderSettings(Record):
    use: str
    settings: dict[str, JsonValue]
    by_set: dict[str, dict[str, JsonValue]]
    libraries: dict[str, str]
    gpu: bool
    own: bool


class Suppression(Record):
    decoder: str
    p: float
    smaller: str
    larger: str
    factor: float | None
    low: float
    high: float | None


class Kept(Record):
    shots: int
    frontend_failures: int
    fallback_failures: int
    log10_p: float


class CompositionResult(Record):
    set: str
    decoder: str
    frontend: str
    fallback: str
    threshold: float
    weight: float | None
    shots: int
    routed: list[int]
    kept_failures: int
    routed_failures: int
    frontend_routed_failures: int
    fallback_routed_failures: int | None
    kept: Kept | None
    c1: Verdict
    c2: Verdict


class Band(Record):
    shots: int
    mean: float
    failures: dict[str, int]
    shared: dict[str, int]


class ConfidenceResult(Record):
    set: str
    decoder: str
    bands: list[Band]
    calibration_error: float | None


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
    engine: str | None
    claimed: bool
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
    tail: list[tuple[float, float]]
    max_us: float | None
    deadline: Deadline | None
    backlog: Backlog | None
    self_speedup: float | None
    build_ms: float
    first_call_us: float
    peak_mb: float
    timer_ns: int


class TermResult(Record):
    decoder: str | None
    host: str
    share: float
    us: float
    kappa: float | None


class CompositeTime(Record):
    set: str
    decoder: str
    mode: Mode
    host: str
    terms: list[TermResult]
    complete: bool
    sum_us: float
    slowest_us: float
    converted: dict[str, float]
    end_to_end_us: float | None


class Rank(Record):
    set: str
    mode: Mode | None
    host: str | None
    decoder: str
    shots: int
    rate: float
    us: float | None
    peak_mb: float | None
    qubits: int | None
    cost: float | None
    pareto: bool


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


class HeatResult(Record):
    set: str
    setting: str
    attempt: int
    windows: int
    rejected: int
    reference: tuple[float, float]
    sm_mhz: list[tuple[float, int]]
    max_sm_mhz: int | None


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
    heats: list[HeatResult]
    mean_us: dict[str, float]
    fits: dict[str, FitResult]


class ClaimResult(Record):
    name: str
    verdict: Verdict
    statement: str
    reasons: list[str]
    comparisons: list[int]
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
    decoders: dict[str, DecoderSettings]
    comparisons: list[Comparison]
    suppression: list[Suppression]
    compositions: list[CompositionResult]
    confidences: list[ConfidenceResult]
    calibration: list[Frontier]
    times: list[Time]
    composite_times: list[CompositeTime]
    speedups: list[SpeedUp]
    weights: Ranking | None
    ranking: list[Rank]
    timing_runs: list[RunResult]
    claims: list[ClaimResult]
    notes: list[str]

    @property
    def exit_status(self) -> int:
        return errors.worst(EXIT_STATUS[claim.verdict] for claim in self.claims)
