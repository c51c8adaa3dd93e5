"""The figures of a result."""

from harness.report.figures import accuracy, confidence, times
from harness.report.figures.chart import Chart
from harness.verdicts.results import Results


def charts(results: Results) -> list[Chart]:
    return [*accuracy.charts(results), *confidence.charts(results), *times.charts(results)]
