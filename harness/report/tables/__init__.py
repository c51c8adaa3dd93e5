"""The tables of a result, by the part of a report that they belong to."""

from harness.registration.status import MEANINGS
from harness.report.tables import accuracy, compositions, provenance, times
from harness.report.tables.model import Table
from harness.verdicts.results import Results


def status_line(results: Results) -> str:
    parts = [f"Status: {results.status} ({MEANINGS[results.status]}): {results.status_reason}."]
    return " ".join(parts + [f"Marked as: {mark}." for mark in results.marks])


def audit_command(results: Results) -> str:
    return f"qec-harness audit {results.name}" + " --run-code" * any(
        decoder.own for decoder in results.decoders.values()
    )


def summary(results: Results) -> list[Table]:
    """What the terminal shows."""
    makers = [
        accuracy.failures,
        accuracy.comparisons,
        compositions.splits,
        times.times,
        compositions.where_time_goes,
        times.speedups,
    ]
    return [table for make in makers if (table := make(results)).rows]


def sections(results: Results) -> dict[str, list[Table]]:
    found = {
        "Accuracy": [
            accuracy.failures(results),
            accuracy.comparisons(results),
            accuracy.differences(results),
            accuracy.families(results),
            accuracy.per_round(results),
            accuracy.suppression(results),
        ],
        "Confidence and routing": [
            compositions.splits(results),
            compositions.confidences(results),
            compositions.frontiers(results.calibration),
        ],
        "Time": [
            times.headline(results),
            times.speedups(results),
            times.times(results),
            compositions.where_time_goes(results),
            times.converted(results),
            times.latencies(results),
            times.real_time(results),
            times.costs(results),
        ],
        "Ranking": [times.ranks(results)],
        "Timing attempts": list(provenance.runs(results)),
        "What was frozen": [provenance.settings(results), provenance.registration(results)],
    }
    return {title: kept for title, tables in found.items() if (kept := [table for table in tables if table.rows])}
