"""What `calibrate` found. The freeze takes its thresholds and weights from here, unless the plan has its own."""

from typing import Literal

from harness.records.base import Record


class Point(Record):
    """The composition at one routed fraction."""

    fraction: float
    threshold: float
    routed: int
    failures: int
    speed_up: float
    """Predicted from rough batched times, against the fallback alone."""
    within_limit: bool


class Frontier(Record):
    set: str
    decoder: str
    shots: int
    frontend_failures: int
    fallback_failures: int
    target: float
    """The most failures that meet the rule: M - 2 sqrt(2M)."""
    points: list[Point]
    chosen: Point
    weight: float | None = None
    joint_failures: tuple[int, int] | None = None
    """On the shots that fitted the weight: with the joint decision, and by routing alone."""


class Calibrated(Record):
    format: Literal["qec-harness/calibration/1"] = "qec-harness/calibration/1"
    plan_sha256: str
    files: dict[str, str]
    """The text hash of each of the decoders' sources and artifacts, by its path in the study."""
    frontiers: list[Frontier]
