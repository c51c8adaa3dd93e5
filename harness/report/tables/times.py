"""Tables of times."""

from harness.report.tables.model import Table, place
from harness.verdicts import ranking, wording
from harness.verdicts.results import CompositeTime, Results, Time
from harness.verdicts.wording import number, percent, percent_interval


def _timed(results: Results, time: Time) -> dict[str, str]:
    mode = time.mode if time.mode != "batched" else f"batch {time.batch:,}"
    mode += f" x {time.parallel} processes" if time.parallel > 1 else ""
    return place(results, time.set, time.host) | {"mode": mode, "decoder": time.decoder, "engine": time.engine or ""}


def times(results: Results) -> Table:
    rows = [
        _timed(results, time)
        | {
            "us a shot": number(time.mean_us),
            "fastest to slowest": " to ".join(number(f(time.us_per_shot)) for f in (min, max)),
        }
        | {f"converted to {basis}": number(time.mean_us * factor) for basis, factor in time.factors.items()}
        | {
            "us a round": number(time.us_per_round) if time.us_per_round else "",
            "against itself": wording.times(time.self_speedup) if time.self_speedup else "",
        }
        for time in results.times
    ]
    return Table("Times", rows, "As measured by the author. Each is a mean over fresh processes.", "times")


def speedups(results: Results) -> Table:
    converted = any(run.fits for run in results.timing_runs)
    rows = [
        place(results, s.set, s.host)
        | {
            "A": s.candidate,
            "B": s.against,
            "mode": s.mode,
            "basis": s.basis if converted else "",
            "speed-up of A": wording.times(s.slowest_vs_fastest),
            "of means": wording.times(s.mean),
            "remarks": "; ".join(s.flags),
        }
        for s in results.speedups
    ]
    odds = round(1 / results.speedups[0].chance) if rows else 0
    note = f"B's fastest process over A's slowest, rounded down. Equal decoders exceed 1 by chance 1 time in {odds}."
    return Table("Speed-ups", rows, note, "speedups")


def latencies(results: Results) -> Table:
    rows = [
        _timed(results, time)
        | {
            name: f"{number(p.us)} [{number(p.interval[0])}, {number(p.interval[1])}]"
            for name, p in time.percentiles.items()
        }
        | {"maximum": number(time.max_us)}
        for time in results.times
        if time.max_us is not None
    ]
    return Table(
        "Latency, in microseconds",
        rows,
        "95% order-statistic intervals. A percentile needs enough shots to bound it.",
        "latency",
    )


def real_time(results: Results) -> Table:
    rows = []
    for time in results.times:
        row: dict[str, str] = {}
        if late := time.deadline:
            row |= {
                "deadline, us": f"{late.us:g}",
                "late": percent(late.late / late.shots),
                "late or wrong": f"{percent(late.failures / late.shots)} {percent_interval(*late.interval)}",
            }
        if queue := time.backlog:
            row |= {
                "round, us": f"{queue.round_us:g}",
                "load": percent(queue.load),
                "largest backlog, rounds": number(queue.most_rounds) + (" and growing" if queue.load >= 1 else ""),
            }
        rows += [_timed(results, time) | row] if row else []
    return Table(
        "Deadline and backlog", rows, "On the timing shots. The backlog is that of the slowest process.", "deadline"
    )


def costs(results: Results) -> Table:
    rows = [
        _timed(results, time)
        | {
            "shots a process": f"{time.shots:,}",
            "build, ms": number(time.build_ms),
            "first call, us": number(time.first_call_us),
            "peak memory, MB": number(time.peak_mb),
            "timer, ns": str(time.timer_ns),
        }
        for time in results.times
    ]
    return Table(
        "Costs outside the times",
        rows,
        "Memory is the whole process's. The timer's cost is in each call's time.",
    )


def headline(results: Results) -> Table:
    """Accuracy and time side by side."""
    routed = {(c.set, c.decoder): percent(c.routed[0] / c.shots) for c in results.compositions}
    rows: dict[tuple[str, str | None, str], dict[str, str]] = {}
    for (set_name, mode, host), entries in ranking.entries(results).items():
        for entry in entries if mode else ():
            found, rounds = results.sets[set_name].decoders[entry.decoder], results.sets[set_name].rounds
            counts = {
                "routed": routed.get((set_name, entry.decoder), ""),
                "shots": f"{found.shots:,}",
                "failures": f"{found.failures:,}",
            }
            row = rows.setdefault(
                (set_name, host, entry.decoder),
                place(results, set_name, host or "") | {"decoder": entry.decoder} | counts,
            )
            row[f"{mode}, us a shot"] = "" if entry.us is None else number(entry.us) + " (sum)" * entry.summed
            if mode == "batched" and rounds and entry.us:
                row["batched, us a round"] = number((entry.us or 0) / rounds)
    note = "Times are means on each decoder's fastest engine, as measured by the author."
    return Table("Failures and times", list(rows.values()), note, "failures-and-times")


def converted(results: Results) -> Table:
    timed: list[tuple[Time | CompositeTime, float, dict[str, float], str]] = [
        (t, t.mean_us, {b: t.mean_us * f for b, f in t.factors.items()}, t.engine or "")
        for t in results.times
        if t.claimed
    ]
    timed += [(t, t.sum_us, t.converted, "sum of parts") for t in results.composite_times]
    rows = [
        place(results, time.set, time.host)
        | {"mode": time.mode, "decoder": time.decoder, "as": how, "raw": number(raw)}
        | {basis: number(us) for basis, us in bases.items()}
        for time, raw, bases, how in timed
        if bases
    ]
    note = "Microseconds a shot. Only CPU time is converted, by the fitted factor; the raw time is the measured one."
    return Table("Raw and converted times", rows, note, "converted")


def ranks(results: Results) -> Table:
    uneven = len({(r.set, r.shots) for r in results.ranking}) > len({r.set for r in results.ranking})
    rows = [
        place(results, r.set, r.host or "")
        | {
            "mode": r.mode or "",
            "decoder": r.decoder,
            "cost": "not measured" if r.cost is None else number(r.cost),
            "shots": f"{r.shots:,}" if uneven else "",
            "failure rate": percent(r.rate),
            "us a shot": "" if r.us is None else number(r.us),
            "MB": "" if r.peak_mb is None else number(r.peak_mb),
            "qubits": "" if r.qubits is None else f"{r.qubits:,}",
            "Pareto front": "yes" if r.pareto else "not timed" if r.mode and r.us is None else "no",
        }
        for r in results.ranking
    ]
    units = ["failure rate", "us a shot", "MB", "qubits"]
    terms = [f"{weight:g} x {unit}" for (_, weight), unit in zip(results.weights or (), units, strict=False) if weight]
    note = (
        f"Cost = {' + '.join(terms)}, the lowest first. The front is that of failure rate and time. Neither is a test."
    )
    note += " Some rates are from fewer shots, so chance alone can change the order." * uneven
    if unread := [name for name in results.decoders if all(r.decoder != name for r in results.ranking)]:
        note += f" Left out, for lack of a failure rate: {wording.listed(unread)}."
    return Table("Ranking", rows, note, "ranking")
