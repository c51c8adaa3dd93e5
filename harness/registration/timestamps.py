"""RFC 3161 tokens: an authority's signed word that a freeze existed at a certain time."""

import os
from importlib import resources
from pathlib import Path

from cryptography import x509
from rfc3161_client import (
    HashAlgorithm,
    TimestampRequestBuilder,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from harness import files
from harness.errors import HarnessError, Mismatch
from harness.registration import web

TRUST_VARIABLE = "QEC_HARNESS_TRUSTED_ROOTS"


def certificates(pem: bytes, where: object) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        raise HarnessError(f"{where}: this is not a certificate in PEM format.") from None


def trusted_roots() -> list[x509.Certificate]:
    """The pinned roots, and those that the reader adds. A study cannot add any."""
    roots = certificates(resources.files(__package__).joinpath("roots.pem").read_bytes(), "roots.pem")
    if path := os.environ.get(TRUST_VARIABLE):
        roots += certificates(files.read_bytes(Path(path)), path)
    return roots


def fetch(url: str, message: bytes) -> bytes:
    query = TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()
    reply = web.request(url, {"Content-Type": "application/timestamp-query"}, query.as_bytes())
    if reply.status != 200:
        raise web.Unreachable(f"{url}: HTTP {reply.status}")
    return reply.body


def verify(token: bytes, message: bytes, own_roots: list[x509.Certificate]) -> tuple[int, bool]:
    """The latest second at which the token can have been made, and whether a trusted root vouches for it."""
    try:
        response = decode_timestamp_response(token)
    except ValueError:
        raise Mismatch("it is not a granted RFC 3161 token.") from None
    reason = ""
    for trusted, roots in ((True, trusted_roots()), (False, own_roots)):
        for root in roots:
            try:
                VerifierBuilder().add_root_certificate(root).build().verify_message(response, message)
            except (VerificationError, ValueError) as error:
                reason = str(error).splitlines()[0]
                continue
            accuracy = response.tst_info.accuracy
            slack = (accuracy.seconds or 0) if accuracy else 0
            return int(response.tst_info.gen_time.timestamp()) + 1 + slack, trusted  # its fractions are dropped
    raise Mismatch(f"it is not a token for this freeze from a known authority ({reason}).")
