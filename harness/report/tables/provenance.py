"""Tables of where results come from: the decoders' settings, the timing runs and the registrations."""

import json
from collections.abc import Iterator, Mapping

from harness.report.tables.model import Table
from harness.verdicts import roster
from harness.verdicts.analysis import marks
from harness.verdicts.results import Results, RunResult
from harness.verdicts.wording import number


def settings(results: Results) -> Table:
    def listed(values: Mapping[str, object]) -> str:
        return ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())

    rows = []
    for name, own in results.decoders.items():
        runs = [
            run for run in results.timing_runs if name in run.decides and any(t.decoder == name for t in results.times)
        ]
        rows.append(
            {
                "decoder": name,
                "is": own.use,
                "settings": "; ".join(
                    filter(None, [listed(own.settings), *(f"on {s}: {listed(v)}" for s, v in own.by_set.items())])
                ),
                "software": ", ".join(f"{library} {version}" for library, version in own.libraries.items()),
                "timed on": "; ".join(
                    " and ".join(filter(None, [run.gpu if own.gpu else None, run.machine.cpu])) for run in runs
                ),
            }
        )
    return Table("Decoder settings", rows, file="settings")


def runs(results: Results) -> Iterator[Table]:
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


def registration(results: Results) -> Table:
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
            drawn = not all(shots.recorded for shots in sets.values())
            row["seeds"] = f"{freeze.plan.beacon.chain} round {freeze.round}" if drawn else "none: recorded shots"
        if results:
            row["timed on"] = ", ".join(dict.fromkeys(run.host for run in results.timing_runs if run.decides)) or "none"
            row["status"] = results.status
            row["claims"] = "; ".join(f"{claim.name}: {claim.verdict}" for claim in results.claims)
        else:
            row["status"] = "abandoned" if entry.abandoned else "evidence in doubt; run an audit"
        row["marks"] = "; ".join(filter(None, [attempts.get(entry.name), *(marks(freeze) if freeze else [])]))
        rows.append(row)
    return Table("Registrations", rows, "Every freeze in this history, oldest first.", "index")
