"""The tables of a result, as plain text cells that the terminal and Markdown both render."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.registration.status import MEANINGS
from harness.verdicts import roster, wording
from harness.verdicts.analysis import marks
from harness.verdicts.results import Comparison, Results, RunResult, Time
from harness.verdicts.wording import number, percent, percent_interval


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, str]]
    """Each maps column names to cells."""
    note: str = ""

    @property
    def columns(self) -> list[str]:
        """Those with something in them."""
        names = dict.fromkeys(column for row in self.rows for column in row)
        return [name for name in names if any(row.get(name) for row in self.rows)]


def status_line(results: Results) -> str:
    parts = [f"Status: {results.status} ({MEANINGS[results.status]}): {results.status_reason}."]
    return " ".join(parts + [f"Marked as: {mark}." for mark in results.marks])


def summary(results: Results) -> list[Table]:
    """What the terminal shows."""
    return [
        table
        for table in [_failures(results), _comparisons(results), _times(results), _speedups(results)]
        if table.rows
    ]


def details(results: Results) -> list[Table]:
    tables = [_families(results), _latencies(results), _real_time(results), _costs(results), *_runs(results)]
    return [table for table in [*tables, _provenance(results)] if table.rows]


def _place(results: Results, set_name: str, host: str = "") -> dict[str, str]:
    """The set and the host, where there is more than one to tell apart."""
    hosts = {run.host for run in results.timing_runs}
    return {"set": set_name if len(results.sets) > 1 else "", "host": host if len(hosts) > 1 else ""}


def _failures(results: Results) -> Table:
    rows = [
        _place(results, set_name)
        | {
            "decoder": name,
            "shots": f"{found.shots:,}",
            "failures": f"{found.failures:,}",
            "gave up": f"{found.gave_up:,}" if found.gave_up else "",
            "rate": percent(found.rate),
            "95% interval": percent_interval(*found.interval),
        }
        for set_name, shots in results.sets.items()
        for name, found in shots.decoders.items()
    ]
    note = "A shot fails if any observable is wrong, or the decoder gives up. Wilson intervals."
    for name, shots in results.sets.items():
        if 0 < shots.shots < shots.planned_shots:
            note += f" {name} stopped early, by its sequential test, which its Wilson intervals do not allow for."
    return Table("Failures", rows, note)


def _comparisons(results: Results) -> Table:
    def margin(c: Comparison) -> str:
        if c.margin is None or c.upper_bound is None:
            return ""
        return f"{percent(c.upper_bound)} vs {percent(c.margin)}" + (
            " (approximate)" if c.margin_method == "newcombe" else ""
        )

    rows = [
        _place(results, c.set)
        | {
            "A": c.candidate,
            "B": c.against,
            "only A fails": f"{c.only_candidate_fails:,}",
            "only B fails": f"{c.only_against_fails:,}",
            "interval of A - B": percent_interval(*c.interval),
            "bound vs margin": margin(c),
            "p": wording.p_value(c.log10_p),
            "A is": c.outcome,
        }
        for c in results.comparisons
    ]
    methods = {
        "mcnemar": "Exact McNemar test and Newcombe's interval",
        "sequential": "Anytime-valid test and confidence sequence",
    }
    used = dict.fromkeys(f"{methods[c.test]}, two-sided at {c.alpha:.3g}." for c in results.comparisons)
    return Table("Paired comparisons", rows, " ".join(used))


def _timed(results: Results, time: Time) -> dict[str, str]:
    mode = time.mode if time.mode != "batched" else f"batch {time.batch:,}"
    mode += f" x {time.parallel} processes" if time.parallel > 1 else ""
    return _place(results, time.set, time.host) | {"mode": mode, "decoder": time.decoder}


def _times(results: Results) -> Table:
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
    return Table("Times", rows, "As measured by the author. Each is a mean over fresh processes.")


def _speedups(results: Results) -> Table:
    converted = any(run.fits for run in results.timing_runs)
    rows = [
        _place(results, s.set, s.host)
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
    return Table("Speed-ups", rows, note)


def _families(results: Results) -> Table:
    rows = [
        {
            "family": c.family,
            "claim": c.name,
            "p": wording.p_value(c.log10_p),
            "adjusted p": wording.p_value(c.adjusted_log10_p),
        }
        for c in results.claims
        if c.family and c.log10_p is not None and c.adjusted_log10_p is not None
    ]
    return Table("Holm families", rows, "A claim's p-value is the largest among its comparisons.")


def _latencies(results: Results) -> Table:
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
    )


def _real_time(results: Results) -> Table:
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
    return Table("Deadline and backlog", rows, "On the timing shots. The backlog is that of the slowest process.")


def _costs(results: Results) -> Table:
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


def _runs(results: Results) -> Iterator[Table]:
    for run in results.timing_runs:
        facts = [{"item": item, "value": value} for item, value in _facts(run)]
        yield Table(f"Timing run {run.number} on {run.host}", facts)
        rows = [
            {
                "set": r.set,
                "mode": r.setting,
                "attempt": str(r.attempt),
                "window": f"{r.decoder} #{r.process + 1}",
                "why": "; ".join(r.reasons),
            }
            for r in run.rejected
        ]
        yield Table(f"Rejected windows of run {run.number} on {run.host}", rows)


def _facts(run: RunResult) -> Iterator[tuple[str, str]]:
    machine, switch = run.machine, {True: "on", False: "off", None: "unknown"}
    yield (
        "counts for",
        ", ".join(run.decides) or ("nothing: an earlier run decides" if run.complete else "nothing: it is incomplete"),
    )
    yield "machine", "; ".join(filter(None, [machine.cpu, run.gpu, machine.system]))
    yield (
        "settings",
        f"governor {machine.governor or 'unknown'}, turbo {switch[machine.turbo]}, SMT {switch[machine.smt]}",
    )
    yield "versions", ", ".join(f"{name} {version}" for name, version in machine.versions.items())
    yield "windows", f"{run.windows}, of which {len(run.rejected)} rejected"
    if run.unknown:
        yield "could not observe", ", ".join(run.unknown)
    if run.reference_ratio:
        yield "reference workload", " to ".join(map(number, run.reference_ratio)) + " times the session's"
    for basis, fit in run.fits.items():
        own = ", ".join(f"{name} {value:.4f} (spread {fit.spreads[name]:.3f})" for name, value in fit.factors.items())
        yield (
            f"{basis} basis",
            f"{fit.title}: {own}; "
            + (f"all take the common {fit.common:.4f}" if fit.use_common else "each takes its own"),
        )
    if not run.decides:
        yield from ((f"{name}, us a shot", number(us)) for name, us in run.mean_us.items())


def _provenance(results: Results) -> Table:
    if (origin := results.provenance) is None:
        return Table("", [])
    facts = [
        ("freeze commit", origin.commit),
        *((witness.name + ", dated", witness.time) for witness in origin.witnesses),
        (f"round {origin.round} of drand's {origin.chain} chain, due", origin.round_time),
        ("randomness", origin.randomness or "not fetched yet"),
        *((f"sampler of {name}", shots.sampler) for name, shots in results.sets.items()),
    ]
    return Table("Registration", [{"item": item, "value": value} for item, value in facts])


def registrations(entries: list[roster.Entry]) -> Table:
    attempts, rows = roster.attempts(entries), []
    for entry in entries:
        freeze, results = entry.freeze, entry.results
        row = {"registration": entry.name}
        if freeze:
            sets = freeze.plan.sets
            read = {name: (results.sets[name].shots if results else 0) or sets[name].shots for name in sets}
            row["test shots"] = (
                "none" if freeze.plan.timing_only else "; ".join(f"{n:,} ({name})" for name, n in read.items())
            )
            row["seeds"] = f"{freeze.plan.beacon.chain} round {freeze.round}"
        if results:
            row["timed on"] = ", ".join(dict.fromkeys(run.host for run in results.timing_runs if run.decides)) or "none"
            row["status"] = results.status
            row["claims"] = "; ".join(f"{claim.name}: {claim.verdict}" for claim in results.claims)
        else:
            row["status"] = "abandoned" if entry.abandoned else "evidence in doubt; run an audit"
        row["marks"] = "; ".join(filter(None, [attempts.get(entry.name), *(marks(freeze) if freeze else [])]))
        rows.append(row)
    return Table("Registrations", rows, "Every freeze in this history, oldest first.")
