"""The seed rule, and the tags that keep test shots apart from all others."""

import hashlib

RESERVED = "qec-harness "
"""Tags that start with this are the harness's own."""


def chunk_seed(randomness: bytes, tag: str, index: int) -> int:
    """The seed of chunk `index` of the set named by `tag`, in [2^62, 2^63)."""
    counter = index.to_bytes(2 if index < 2**16 else 8, "big")
    digest = hashlib.sha256(randomness + tag.encode() + counter).digest()
    return 2**62 + int.from_bytes(digest[:8], "big") % 2**62


def tag(purpose: str, *parts: object) -> str:
    """The tag of the shots for one purpose: "test", "development", "timing", "warm-up", ..."""
    return RESERVED + " ".join([purpose, *map(str, parts)]) + "\n"


def from_seed(seed: int) -> bytes:
    """What stands in for a beacon's randomness where a user gives a number."""
    return hashlib.sha256(f"{RESERVED}seed {seed}".encode()).digest()
