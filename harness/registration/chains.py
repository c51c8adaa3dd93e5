"""drand's chains: their pinned keys, their timetable, and the check of a round's signature."""

import hashlib
import json
import math
from typing import Any

from py_arkworks_bls12381 import GT, G1Point, G2Point

from harness.errors import Mismatch
from harness.records.anchors import Round
from harness.registration.plan import Beacon, Chain

GAP_S = 600
"""How long before its round each witness of a freeze must come."""

PINNED = {
    "quicknet": Chain(
        hash="52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971",
        public_key=(
            "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d106451"
            "0d1fec758c921cc22b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
        ),
        genesis_time=1692803367,
        period=3,
        scheme="bls-unchained-g1-rfc9380",
    ),
    "default": Chain(
        hash="8990e7a9aaed2ffed73dbd7092123d6f289930540d7651336225dc172e51b2ce",
        public_key="868f005eb8e6e4ca0a47c8a77ceaa5309a47978a7c71bc5cce96366b5d7a569937c529eeda66c7293784a9402801af31",
        genesis_time=1595431050,
        period=30,
        scheme="pedersen-bls-chained",
    ),
}


def chain_of(beacon: Beacon) -> Chain:
    return beacon.custom or PINNED[beacon.chain]


def is_pinned(chain: Chain) -> bool:
    return chain in PINNED.values()


def time_of(chain: Chain, number: int) -> int:
    return chain.genesis_time + (number - 1) * chain.period


def first_round_from(chain: Chain, time: float) -> int:
    """The first round that is due at or after `time`."""
    return max(1, math.ceil((time - chain.genesis_time) / chain.period) + 1)


def randomness(beacon: Round) -> bytes:
    return hashlib.sha256(bytes.fromhex(beacon.signature)).digest()


def parse_round(text: bytes | str) -> Round:
    """A round as either version of drand's API serves it. Its `randomness` field is never trusted."""
    try:
        data = json.loads(text)
        return Round(**{key: data[key] for key in Round.model_fields if key in data})
    except (ValueError, TypeError):
        raise Mismatch("this is not a drand round: it should be JSON with round and signature.") from None


def verify(chain: Chain, beacon: Round, number: int) -> None:
    """Raise unless `beacon` is round `number`, signed with the chain's key."""
    if beacon.round != number:
        raise Mismatch(f"expected round {number}, found round {beacon.round}.")
    try:
        valid = _signed(chain, beacon)
    except ValueError:
        valid = False
    if not valid:
        raise Mismatch(f"the signature of round {number} does not verify under the key of chain {chain.hash[:8]}.")


def _signed(chain: Chain, beacon: Round) -> bool:
    counter = beacon.round.to_bytes(8, "big")
    if chain.scheme == "pedersen-bls-chained":
        message = hashlib.sha256(bytes.fromhex(beacon.previous_signature or "") + counter).digest()
        point = G2Point.hash_to_curve(message, b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_NUL_")
        key, signature = _point(G1Point, chain.public_key), _point(G2Point, beacon.signature)
        return bool(GT.pairing_check([G1Point(), -key], [signature, point]))
    hashed = G1Point.hash_to_curve(hashlib.sha256(counter).digest(), b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_")
    key, signature = _point(G2Point, chain.public_key), _point(G1Point, beacon.signature)
    return bool(GT.pairing_check([signature, -hashed], [G2Point(), key]))


def _point(group: Any, text: str) -> Any:
    """The library accepts the point at infinity, which would verify anything, in many spellings."""
    data = bytes.fromhex(text)
    point = group.from_compressed_bytes(data)
    if point == group.identity() or bytes(point.to_compressed_bytes()) != data:
        raise ValueError("not a canonical point")
    return point
