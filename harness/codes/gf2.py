"""Linear algebra over GF(2), on vectors that are held as the bits of integers."""

from collections.abc import Iterable


def vector(places: Iterable[int]) -> int:
    """A place that is named twice is 0."""
    bits = 0
    for place in places:
        bits ^= 1 << place
    return bits


def places(bits: int) -> list[int]:
    return [place for place in range(bits.bit_length()) if bits >> place & 1]


class Span:
    """The sums of some vectors, which are numbered in the order given."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        self._count = 0
        self.relations: list[int] = []
        """A basis of the choices of vectors that sum to zero."""
        for bits in vectors:
            self.add(bits)

    def add(self, bits: int) -> bool:
        """Whether it was independent of those before it."""
        rest, choice = self._reduce(bits, 1 << self._count)
        self._count += 1
        if rest:
            self._pivots[rest.bit_length()] = rest, choice
        else:
            self.relations.append(choice)
        return bool(rest)

    def express(self, bits: int) -> list[int] | None:
        """The numbers of some vectors that sum to `bits`, if any do."""
        rest, choice = self._reduce(bits, 0)
        return None if rest else places(choice)

    def _reduce(self, bits: int, choice: int) -> tuple[int, int]:
        while pivot := self._pivots.get(bits.bit_length()):
            bits, choice = bits ^ pivot[0], choice ^ pivot[1]
        return bits, choice
