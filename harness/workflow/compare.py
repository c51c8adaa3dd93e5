"""`compare`: a paired look at decoders, with no plan and no git.

A short comparison is mostly imports, so its first worker starts on its own before this process has done any.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.accuracy.pool import Pool
from harness.progress import SILENT, Progress
from harness.workers.process import Code

if TYPE_CHECKING:
    from harness.shots.recorded import Format
    from harness.shots.stream import SamplerName
    from harness.verdicts.results import Results


def compare(
    file: Path | str,
    decoders: Sequence[str],
    *,
    shots: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    time: bool = False,
    sequential: bool = False,
    sampler: "SamplerName | None" = None,
    detectors: Path | str | None = None,
    observables: Path | str | None = None,
    format: "Format | None" = None,
    postselect: Sequence[int] = (),
    postselect_by_coordinate: bool = False,
    timeout: float | None = None,
    csv: Path | str | None = None,
    progress: Progress = SILENT,
) -> "Results":
    """Compare the first decoder with each other one, on the same shots of a `.stim` or `.dem` file.

    With `sequential`, `shots` is a cap, and the read stops once every comparison is decided.
    With `detectors`, the shots are those recorded there, and by default all of them.
    """
    code = Code.around_here()
    with Pool(code, workers, timeout) as pool:
        pool.start(1, list(map(str, decoders)))
        from harness.workflow import jobs, look

        if csv is not None:
            from harness.report import sinter

            sinter.earlier_rows(Path(csv))  # refuses another kind of file before the read
        recorded = look.recorded_table(detectors, observables, format)
        options = {
            "sequential": sequential,
            "postselect": list(postselect),
            "postselect_by_coordinate": postselect_by_coordinate,
        }
        plan, named = look.plan_of(Path(file), decoders, shots, options | {"recorded": recorded}, time)
        pool.size = jobs.default_workers(plan, named, workers) or pool.size
        read = look.read(plan, named, seed, sampler, pool, code, progress)
    return look.concluded(read, code, csv, progress)
