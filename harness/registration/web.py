"""One HTTP request, and the clock that waiting between requests goes by."""

import http.client
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import Message

from harness import __version__
from harness.errors import HarnessError

_TIMEOUT_S = 15
_MOST_BYTES = 2**22


class Unreachable(HarnessError):
    """A service gave no usable answer."""


class Clock:
    """Tests pass one that does not really wait."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would carry a token to wherever a redirect points."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def request(url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> Reply:
    """Any status is a reply, a redirect too."""
    message = urllib.request.Request(url, body, {"User-Agent": f"qec-harness/{__version__}"} | (headers or {}))
    try:
        try:
            response = urllib.request.build_opener(_NoRedirects).open(message, timeout=_TIMEOUT_S)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.headers, response.read(_MOST_BYTES))
    except (OSError, http.client.HTTPException) as error:
        raise Unreachable(f"{url}: {getattr(error, 'reason', error)}") from None
