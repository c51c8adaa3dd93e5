"""`sample`: shots as files."""

import contextlib
from pathlib import Path

from harness import files
from harness.codes import experiment
from harness.errors import HarnessError
from harness.progress import SILENT, Progress
from harness.shots import recorded
from harness.shots.stream import SamplerName, seeded


def sample(
    file: Path | str,
    *,
    shots: int,
    seed: int,
    out: Path | str,
    obs_out: Path | str | None = None,
    sampler: SamplerName | None = None,
    progress: Progress = SILENT,
) -> SamplerName:
    """Write detection events and observables, and return the sampler that drew them.

    They are the shots that `compare` reads for the same seed, in b8 unless a name ends in another of Stim's formats.
    """
    paths = [Path(path) for path in (file, out, obs_out) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise HarnessError("The input, --out and --obs-out must be different files.")
    stream = seeded(experiment.load(paths[0]), sampler, seed, shots, str(file))
    kinds = [recorded.format_to_write(path) if recorded.format_of(path) else "b8" for path in paths[1:]]
    sizes = (stream.experiment.detectors, 0), (0, stream.experiment.observables)
    with contextlib.ExitStack() as stack, progress.task("Sampling", shots, "shots") as advance:
        outputs = [stack.enter_context(files.output(path)) for path in paths[1:]]
        for chunk in map(stream.draw, range(stream.chunks)):
            for output, kind, rows, size in zip(
                outputs, kinds, (chunk.detectors, chunk.observables), sizes, strict=False
            ):
                output.write(recorded.encoded(rows, kind, *size))
            advance(len(chunk.detectors))
    return stream.sampler
