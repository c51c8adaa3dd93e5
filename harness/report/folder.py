"""The files of a registration's report."""

import json

from harness.report import benchmark, markdown
from harness.verdicts.results import Results


def contents(results: Results) -> dict[str, str]:
    """Each file's name and text. The same results always give the same bytes."""
    found = {"results.json": results.model_dump_json(indent=1) + "\n", "report.md": markdown.report(results)}
    if results.times:
        found["benchmark.json"] = json.dumps(benchmark.export(results), indent=1) + "\n"
    return found
