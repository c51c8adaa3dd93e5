"""Stand-ins on the loopback address: a drand chain and relay, GitHub's API, and a real timestamp authority."""

import contextlib
import hashlib
import json
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from py_arkworks_bls12381 import G1Point, G2Point, Scalar

from harness.registration import chains, web
from harness.registration.plan import Chain
from tests.studies import git


class Clock(web.Clock):
    """Sleeping only moves its hands."""

    def __init__(self, offset=0.0):
        self.offset, self.slept = offset, []

    def now(self):
        return time.time() + self.offset

    def sleep(self, seconds):
        self.offset += seconds
        self.slept.append(seconds)


@contextlib.contextmanager
def serve(answer):
    """`answer(request)` gives a status, a body and optionally headers. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


_SECRET = Scalar(20_270_102)
CHAIN = Chain(
    hash="ab" * 32,
    public_key=bytes((G2Point() * _SECRET).to_compressed_bytes()).hex(),
    genesis_time=1_700_000_000,
    period=3,
    scheme="bls-unchained-g1-rfc9380",
)


def signed(number):
    message = hashlib.sha256(number.to_bytes(8, "big")).digest()
    point = G1Point.hash_to_curve(message, b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_")
    return {"round": number, "signature": bytes((point * _SECRET).to_compressed_bytes()).hex()}


def relay(clock):
    def answer(request):
        _, chain, _, number = request.path.split("/")
        assert chain == CHAIN.hash
        return (200, signed(int(number))) if chains.time_of(CHAIN, int(number)) <= clock.now() else (425, {})

    return answer


class Authority:
    """`openssl ts`, with a root of its own in `root`."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.root = folder, folder / "root.pem"
        root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        stamping = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        self.root.write_bytes(_certificate("root", root_key, root_key, x509.BasicConstraints(True, None)))
        (folder / "leaf.pem").write_bytes(_certificate("leaf", key, root_key, stamping))
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (folder / "leaf.key").write_bytes(key.private_bytes(*form))
        (folder / "serial").write_text("01\n")
        (folder / "tsa.cnf").write_text(
            "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_cert=leaf.pem\nsigner_key=leaf.key\n"
            "signer_digest=sha256\ndefault_policy=1.2.3.4.1\ndigests=sha256\n"
        )

    def __call__(self, request):
        assert request.headers["Content-Type"] == "application/timestamp-query"
        (self.folder / "query.tsq").write_bytes(request.body)
        command = ["openssl", "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query.tsq"]
        return 200, subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout


def _certificate(name, key, signer, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN=test {n}") for n in (name, "root"))
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    )
    return builder.add_extension(extension, True).sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class GitHub:
    """Lists what it sees arrive in a real bare repository: newest first, two rows a page, by cursor."""

    def __init__(self, bare, clock):
        self.bare, self.clock = bare, clock
        self.rows, self.requests, self.before = [], [], []
        self.private, self.delay = False, 0

    def record(self, after, kind="push", ago=0):
        when = datetime.fromtimestamp(self.clock.now() - ago, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        row = {"id": 2**33 + len(self.rows), "before": "0" * 40, "after": after, "ref": "refs/heads/main"}
        self.rows.insert(0, row | {"timestamp": when, "activity_type": kind, "actor": None, "node_id": "n"})

    def __call__(self, request):
        self.requests.append(request)
        if self.before:
            return self.before.pop(0)
        tip = self.bare and git(self.bare, "for-each-ref", "--format=%(objectname)", "refs/heads/main")
        if tip and tip not in [row["after"] for row in self.rows]:
            self.record(tip, "push" if self.rows else "branch_creation", -self.delay)
        if self.private and "Authorization" not in request.headers:
            return 404, {"message": "Not Found"}
        url = urlsplit(request.path)
        if url.path == "/repos/lab/study":
            return 200, {"private": self.private}
        query = parse_qs(url.query)
        assert (url.path, query["ref"]) == ("/repos/lab/study/activity", ["refs/heads/main"])
        start = int(query.get("after", [0])[0])
        following = f"http://{request.headers['Host']}{url.path}?ref=refs/heads/main&after={start + 2}"
        return (
            200,
            self.rows[start : start + 2],
            {"Link": f'<{following}>; rel="next"'} if self.rows[start + 2 :] else {},
        )


class World:
    """All three services, with the test chain standing in the place of a pinned one for this process."""

    def __init__(self, folder, patch, stack):
        self.clock, self.bare = Clock(), folder / "remote.git"
        git(folder, "init", "--bare", self.bare)
        self.authority, self.github = Authority(folder / "authority"), GitHub(self.bare, self.clock)
        self.relay, self.tsa, api = (
            stack.enter_context(serve(s)) for s in (relay(self.clock), self.authority, self.github)
        )
        patch.setitem(chains.PINNED, "quicknet", CHAIN)
        patch.setenv("GITHUB_API_URL", api)
        patch.setenv("QEC_HARNESS_TRUSTED_ROOTS", str(self.authority.root))

    def tables(self, *, stamp=True, push=True):
        """The [beacon] and [witnesses] tables of a blind plan."""
        stamps = f'[{{ url = "{self.tsa}", root = "{self.authority.root}" }}]' if stamp else "[]"
        repository = 'repository = "lab/study"\n' * push
        return f'[beacon]\nendpoints = ["{self.relay}"]\n[witnesses]\ntimestamps = {stamps}\n{repository}'
