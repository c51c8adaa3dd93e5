"""Times, and the conditions under which they were taken."""

from collections import defaultdict
from collections.abc import Iterator

from harness.report.figures.chart import RATE, WILSON, Axis, Chart, Point, Series
from harness.verdicts import ranking
from harness.verdicts.results import Results, RunResult, Time

_TIME = Axis("µs a shot", log=True)


def charts(results: Results) -> Iterator[Chart]:
    several = len({run.host for run in results.timing_runs}) > 1

    def where(set_name: str, host: str | None) -> tuple[str, str]:
        """For a file's name, and for a title."""
        return (f"{set_name}-{host}", f"{set_name}, on {host}") if several else (set_name, set_name)

    for (set_name, mode, host), entries in ranking.entries(results).items():
        if mode:
            stem, words = where(set_name, host)
            yield _tradeoff(
                results, set_name, entries, f"tradeoff-{stem}-{mode}", f"Failure rate against {mode} time on {words}"
            )
    grouped = defaultdict(list)
    for time in results.times:
        grouped[where(time.set, time.host)].append(time)
    for (stem, words), times in grouped.items():
        if tails := [
            Series(_label(t) + ", on the card" * (t.mode == "device"), [Point(*p) for p in t.tail])
            for t in times
            if t.tail
        ]:
            above = Axis("share of shots at least this slow", log=True, percent=True)
            yield Chart(
                "Time",
                f"latency-{stem}",
                f"Latency tails on {words}",
                "One shot a call, over all processes.",
                _TIME,
                above,
                tails,
            )
        yield from _throughput(times, stem, words)
    for number, run in enumerate(results.timing_runs, start=1):
        yield from _traces(run, f"{run.host}-{number}")


def _label(time: Time) -> str:
    return f"{time.decoder} on {time.engine}" if time.engine else time.decoder


def _tradeoff(results: Results, set_name: str, entries: list[ranking.Entry], name: str, title: str) -> Chart:
    decoders, entries = results.sets[set_name].decoders, [entry for entry in entries if entry.us is not None]
    points = {e: Point(e.us or 0, e.rate, decoders[e.decoder].interval) for e in entries}
    front = sorted(
        (e.us or 0, e.rate or decoders[e.decoder].interval[1]) for e in entries if ranking.on_front(e, entries)
    )
    corners = [
        Point(x, y) for i, (x, own) in enumerate(front) for y in [*(y for _, y in front[max(0, i - 1) : i]), own]
    ]
    series = [Series(e.decoder + " (sum of parts)" * e.summed, [point], "points") for e, point in points.items()]
    caption = f"Lower left is better. {WILSON}"
    return Chart(
        "Time",
        name,
        title,
        caption,
        _TIME,
        RATE,
        series + [Series("Pareto front", corners, "guide")] * (len(front) > 1),
    )


def _throughput(times: list[Time], stem: str, words: str) -> Iterator[Chart]:
    curves = defaultdict(list)
    for time in sorted(times, key=lambda time: time.batch):
        if time.mode == "batched":
            limits = 1e6 / max(time.us_per_shot), 1e6 / min(time.us_per_shot)
            curves[_label(time)].append(Point(time.batch, 1e6 / time.mean_us, limits))
    if series := [Series(label, points) for label, points in curves.items() if points[1:]]:
        axes = Axis("shots a call", log=True), Axis("shots a second", log=True)
        caption = "Bars run from the slowest process to the fastest."
        yield Chart("Time", f"throughput-{stem}", f"Throughput against batch size on {words}", caption, *axes, series)


def _traces(run: RunResult, stem: str) -> Iterator[Chart]:
    title, heats = f"run {run.number} on {run.host}", list(enumerate(run.heats, start=1))
    if not heats:
        return
    rejected = [Point(i, max(heat.reference)) for i, heat in heats if heat.rejected]
    series = [
        Series(when, [Point(i, heat.reference[k]) for i, heat in heats]) for k, when in enumerate(["before", "after"])
    ]
    yield Chart(
        "Timing attempts",
        f"reference-{stem}",
        f"The CPU's pace around each attempt of {title}",
        "A fixed workload's time, over its time at the start of the run. Higher is slower.",
        Axis("attempt, in order", whole=True),
        Axis("relative time"),
        series + [Series("has a rejected window", rejected, "rings")] * bool(rejected),
    )
    samples: dict[bool, list[Point]] = {False: [], True: []}
    start = 0.0
    for heat in (heat for heat in run.heats if heat.sm_mhz):
        samples[bool(heat.rejected)] += [Point(start + seconds, mhz) for seconds, mhz in heat.sm_mhz]
        start += heat.sm_mhz[-1][0]
    if series := [
        Series("rejected" if bad else "accepted", points, "points") for bad, points in samples.items() if points
    ]:
        most = max(heat.max_sm_mhz or 0 for heat in run.heats)
        series += [Series("maximum", [Point(0, most), Point(start, most)], "guide")] * bool(most)
        axes = Axis("seconds of timed windows, end to end"), Axis("SM clock, MHz")
        yield Chart("Timing attempts", f"clock-{stem}", f"The card's clock in {title}", "Every sample.", *axes, series)
