"""What a figure shows, as data. Only `drawing` knows matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness.stats.binomial import Interval, wilson
from harness.verdicts.accuracy import Z95


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    limits: Interval | None = None

    @classmethod
    def rate(cls, x: float, failures: int, shots: int) -> "Point":
        return cls(x, failures / shots, wilson(failures, shots, Z95))

    @property
    def is_bound(self) -> bool:
        """A count of zero is drawn at its upper limit."""
        return self.y == 0 and self.limits is not None


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[Point]
    kind: Literal["curve", "points", "guide", "rings"] = "curve"
    """A guide is a thin grey line, and rings pick out points."""


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    percent: bool = False
    names: Sequence[str] = ()
    """For an axis of categories, at 0, 1 and so on."""
    whole: bool = False


@dataclass(frozen=True)
class Chart:
    section: str
    name: str
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]


RATE = Axis("failure rate of a shot", log=True, percent=True)
WILSON = "Bars are 95% Wilson intervals. An arrow marks the upper bound where there is no failure."
