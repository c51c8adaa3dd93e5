"""`generate`: a circuit as a file."""

from collections.abc import Sequence
from pathlib import Path

from harness import files
from harness.codes.generate import circuit


def generate(
    code: str,
    *,
    p: float,
    distance: int | None = None,
    rounds: int | None = None,
    noise: str = "uniform",
    torus: Sequence[int] | None = None,
    a: str | None = None,
    b: str | None = None,
    out: Path | str | None = None,
) -> str:
    """The text of the circuit that a plan's `generate` table gives, also written to `out` if that is named."""
    text = circuit(code, p, distance, rounds, noise, torus, a, b)
    if out is not None:
        with files.output(Path(out)) as file:
            file.write(text.encode())
    return text
