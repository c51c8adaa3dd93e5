"""Timing a reference CPU's published points on this host, for the factor between the two."""

import functools
from collections import defaultdict
from importlib import resources
from pathlib import Path

from harness.codes import experiment
from harness.codes.surface import nvidia_memory
from harness.decoders.interface import Recipe
from harness.errors import HarnessError, Mismatch, suggest
from harness.progress import Progress
from harness.records.timing import Fit, Heat, Reference, ReferencePoint, Setting
from harness.registration import settings
from harness.registration.plan_timing import Timing
from harness.stats import conversion
from harness.timing import host
from harness.timing.acceptance import rejections
from harness.timing.schedule import Contest, Entrant
from harness.timing.session import Session
from harness.timing.window import Source
from harness.workers.process import Code

RULES = Timing(modes=["single"], attempts=5, warmup=50)

_WINDOW_US = 2e6
_MOST_SHOTS = 10_000


def packaged() -> dict[str, Path]:
    folder = Path(str(resources.files(__package__) / "references"))
    return {path.stem: path for path in folder.glob("*.toml")}


def load_reference(name: str, root: Path | None = None) -> Reference:
    """A reference that ships with the harness, or one of a study's own."""
    own = {path.stem: path for path in (root / "timing" / "_references").glob("*.toml")} if root else {}
    known = own | packaged()
    if name not in known:
        raise HarnessError(f'There is no reference CPU "{name}". {suggest(name, known)}')
    reference = settings.validate(Reference, settings.read_toml(known[name]), known[name])
    decoders = [point.decoder for point in reference.points]
    if not decoders or min(map(decoders.count, decoders)) < 2 or any(point.d % 2 == 0 for point in reference.points):
        raise HarnessError(f"{known[name]}: each decoder needs at least two points, each with an odd d.")
    return reference


def _set_name(point: ReferencePoint) -> str:
    return f"d{point.d}-p{point.p}"


def measure(reference: Reference, progress: Progress) -> Fit:
    """Each point gets the shots that take the reference CPU two seconds, and at most 10,000."""
    entrants: defaultdict[str, dict[str, Entrant]] = defaultdict(dict)
    for point in reference.points:
        shots = max(50, min(_MOST_SHOTS, int(_WINDOW_US / (point.us_per_round * point.d))))
        entrants[_set_name(point)][point.decoder] = Entrant(
            Recipe(point.decoder, point.decoder), shots, RULES.processes
        )
    due = [Contest(name, Setting(mode="single"), timed) for name, timed in entrants.items()]

    @functools.lru_cache(maxsize=1)  # the largest circuit takes seconds to analyse, and much memory
    def source(name: str) -> Source:
        point = next(point for point in reference.points if _set_name(point) == name)
        return Source(experiment.parse(str(nvidia_memory(point.d, point.p)), "circuit", name), "portable")

    with Session(RULES, Code()) as session:
        level, heats = session.reference(), list[Heat]()
        list(session.run(due, source, b"reference points", level, heats, progress))
    return Fit(machine=host.machine(), reference=reference, session_reference=level, heats=list(map(_brief, heats)))


def _brief(heat: Heat) -> Heat:
    """Without each shot's time, which the fit does not use, and which every run would have to copy."""
    record = heat.model_dump()
    for window in record["windows"]:
        window["measured"] = window["measured"] and window["measured"] | {"latencies": None, "failed": None}
    return Heat.model_validate(record)


def times(fit: Fit) -> list[float]:
    """At each point, microseconds a shot in the slowest accepted process, which favours CPU decoders."""
    accepted = defaultdict(list)
    for heat in fit.heats:
        for window, against in zip(heat.windows, rejections(heat, RULES, fit.session_reference), strict=True):
            if window.measured and not against:
                accepted[heat.set, window.decoder].append(window.measured.us_per_shot)
    for point in fit.reference.points:
        if len(accepted[_set_name(point), point.decoder]) != RULES.processes:
            raise Mismatch(
                f"The fit lacks accepted windows of {point.decoder} at {_set_name(point)}. Fit again on a quieter host."
            )
    return [max(accepted[_set_name(point), point.decoder]) for point in fit.reference.points]


def convert(reference: Reference, us_per_shot: list[float]) -> conversion.Conversion:
    ratios: defaultdict[str, list[float]] = defaultdict(list)
    for point, own in zip(reference.points, us_per_shot, strict=True):
        ratios[point.decoder].append(point.us_per_round * point.d / own)
    return conversion.fit(ratios)
