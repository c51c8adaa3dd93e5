"""How many shots a timing window gets when the plan does not say."""

import math
from collections.abc import Mapping

from harness.records.timing import Mode

_WINDOW_S = 0.5
_LEAST = 30
_MOST_SINGLE = 20_000
_MOST_BATCHED_BYTES = 2**25
_MOST_BATCHED = 2**21


def timing_shots(seconds: Mapping[str, float], mode: Mode, batch: int, detectors: int) -> dict[str, int]:
    """From each decoder's rough seconds a shot. Decoders within a factor of ten decode the same shots."""
    most = min(_MOST_BATCHED, 8 * _MOST_BATCHED_BYTES // detectors) if mode == "batched" else _MOST_SINGLE
    slowest = max([*seconds.values(), 1e-9])
    sized = {}
    for name, own in seconds.items():
        wanted = _WINDOW_S / slowest * 10 ** math.floor(math.log10(slowest / max(own, 1e-9)))
        if mode == "batched":  # whole batches, unless even one would take minutes
            wanted = max(wanted, min(batch, 100 * wanted))
        wanted = max(_LEAST, min(most, wanted))
        unit = batch if mode == "batched" and wanted >= batch else 10 ** int(math.log10(wanted))
        sized[name] = round(wanted / unit) * unit
    return sized
