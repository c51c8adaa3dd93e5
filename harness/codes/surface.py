"""The rotated surface-code X memory under the noise model of NVIDIA's published decoder timings."""

import stim

# A check at (row, column) covers the data qubits from there to (row + 1, column + 1), in this order.
_X_ORDER = [(0, 1), (1, 1), (0, 0), (1, 0)]
_Z_ORDER = [(0, 1), (0, 0), (1, 1), (1, 0)]


def nvidia_memory(distance: int, p: float, rounds: int | None = None) -> stim.Circuit:
    """Gates and idling depolarise with `p`; preparation and measurement flip with 2p/3.

    The last of the rounds, `distance` by default, and the final readout are noiseless.
    """
    d, rounds = distance, rounds or distance
    if d < 3 or d % 2 == 0 or rounds < 2:
        raise ValueError("it needs an odd distance of at least 3, and at least 2 rounds")
    x_sites = [(r, c) for r in range(d - 1) for c in range(-1, d) if (r + c) % 2 == 0]
    z_sites = [(r, c) for c in range(d - 1) for r in range(-1, d) if (r + c) % 2]
    half, data = len(x_sites), range(d * d)
    xs, zs = range(d * d, d * d + half), range(d * d + half, d * d + 2 * half)

    def qubit(site: tuple[int, int], step: tuple[int, int]) -> int | None:
        r, c = site[0] + step[0], site[1] + step[1]
        return r * d + c if 0 <= r < d and 0 <= c < d else None

    def line(gate: str, *targets: object) -> str:
        return " ".join([gate, *map(str, targets)])

    def records(gate: str, *back: int) -> str:
        return line(gate, *(f"rec[-{k}]" for k in back))

    flips = [line(f"Z_ERROR({2 * p / 3!r})", *xs), line(f"X_ERROR({2 * p / 3!r})", *zs)]
    data_idle = line(f"DEPOLARIZE1({p!r})", *data)

    def extraction(noisy: bool) -> list[str]:
        lines = []
        for x_step, z_step in zip(_X_ORDER, _Z_ORDER, strict=True):
            pairs = [(x, qubit(site, x_step)) for x, site in zip(xs, x_sites, strict=True)]
            pairs_z = [(qubit(site, z_step), z) for z, site in zip(zs, z_sites, strict=True)]
            busy = [q for pair in [*pairs, *pairs_z] if None not in pair for q in pair]
            idle = sorted(set(range(zs.stop)).difference(busy))
            lines += ["TICK", line("CX", *busy)]
            lines += [line(f"DEPOLARIZE2({p!r})", *busy), line(f"DEPOLARIZE1({p!r})", *idle)] * noisy
        return [*lines, "TICK", *flips * noisy, line("MRX", *xs), line("MR", *zs), *[data_idle] * noisy]

    changes = [records("DETECTOR", k, k + 2 * half) for k in range(2 * half, 0, -1)]
    lines = [line("RX", *data, *xs), line("R", *zs), line(f"Z_ERROR({2 * p / 3!r})", *data), *flips]
    lines += extraction(noisy=True) + [records("DETECTOR", 2 * half - i) for i in range(half)]
    if rounds > 2:
        lines += [f"REPEAT {rounds - 2} {{", *flips, data_idle, *extraction(noisy=True), *changes, "}"]
    lines += [*extraction(noisy=False), *changes, line("MX", *data)]
    for i, site in enumerate(x_sites):
        covered = [d * d - q for step in _X_ORDER if (q := qubit(site, step)) is not None]
        lines.append(records("DETECTOR", *covered, d * d + 2 * half - i))
    lines.append(records("OBSERVABLE_INCLUDE(0)", *(d * d - q for q in range(d))))
    return stim.Circuit("\n".join(lines))
