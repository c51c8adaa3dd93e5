"""GitHub's record of when a commit was pushed."""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from harness.errors import HarnessError
from harness.records.anchors import GitHubRecord, Push
from harness.registration import web

_REMOTE = re.compile(r"(?:[a-z]+://)?(?:[^@/]+@)?(?:ssh\.|www\.)?github\.com(?::\d+)?[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?")
_TRIES = 5
_LONGEST_WAIT_S = 120


def api() -> str:
    """The reader's own GitHub. It never comes from a plan or a record, since the token is sent there."""
    return os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")


def repository_of(remote_url: str) -> str | None:
    match = _REMOTE.fullmatch(remote_url)
    return match[1] if match else None


class GitHub:
    def __init__(self, repository: str, clock: web.Clock) -> None:
        self._repository, self._clock = repository, clock
        self._url = f"{api()}/repos/{repository}"

    def find_push(self, ref: str, commit: str, holds: Callable[[str], bool]) -> GitHubRecord | None:
        """The first time that the branch pointed at a tip that `holds` the commit."""
        pushes = [push for push in self._activity(ref) if holds(push.after)]
        if not pushes:
            return None
        about, _ = self._get(self._url)
        return GitHubRecord(
            freeze_commit=commit,
            api=api(),
            repository=self._repository,
            public=isinstance(about, dict) and about.get("private") is False,
            push=min(pushes, key=lambda push: (push.timestamp, push.id)),
        )

    def _activity(self, ref: str) -> Iterator[Push]:
        url: str | None = f"{self._url}/activity?{urlencode({'ref': ref, 'per_page': 100})}"
        while url:
            rows, url = self._get(url)
            try:
                yield from [Push(**{key: row[key] for key in Push.model_fields}) for row in rows]
            except (ValueError, KeyError, TypeError):
                raise web.Unreachable(f"{api()} did not answer with a list of activity.") from None

    def _get(self, url: str) -> tuple[Any, str | None]:
        """A reply's JSON, and the address of its next page."""
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        if token := (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip():
            if not re.fullmatch(r"[!-~]+", token):  # http.client would quote it in its error
                raise HarnessError("The token in GITHUB_TOKEN or GH_TOKEN has spaces or other stray characters.")
            headers["Authorization"] = f"Bearer {token}"
        for attempt in range(_TRIES):
            if urlsplit(url)[:2] != urlsplit(api())[:2]:
                raise web.Unreachable(f"{api()} pointed to another server, which was not followed.")
            reply = web.request(url, headers)
            if reply.status == 200:
                following = re.search(r'<([^>]+)>;\s*rel="next"', reply.headers.get("Link", ""))
                try:
                    return json.loads(reply.body), urljoin(url, following[1]) if following else None
                except ValueError:
                    raise web.Unreachable(f"{url} did not answer with JSON.") from None
            if reply.status in (301, 302, 307, 308):
                url = urljoin(url, reply.headers.get("Location", ""))
            elif reply.status >= 500:
                self._clock.sleep(2**attempt)
            elif reply.status == 429 or (reply.status == 403 and _rate_limited(reply)):
                self._wait_out(reply)
            else:
                raise web.Unreachable(
                    f"GitHub answered HTTP {reply.status} for {self._repository}. If it is private, "
                    "set GITHUB_TOKEN to a token that may read its contents."
                )
        raise web.Unreachable(f"GitHub still answered HTTP {reply.status} after {_TRIES} tries.")

    def _wait_out(self, reply: web.Reply) -> None:
        wait = 60.0
        if (after := reply.headers.get("retry-after", "")).isdigit():
            wait = int(after)
        elif reply.headers.get("x-ratelimit-remaining") == "0":
            wait = max(1, int(reply.headers.get("x-ratelimit-reset", 0)) - self._clock.now())
        if wait > _LONGEST_WAIT_S:
            raise web.Unreachable(
                f"GitHub's rate limit lasts until {web.utc(self._clock.now() + wait)}. GITHUB_TOKEN raises it."
            )
        self._clock.sleep(wait)


def _rate_limited(reply: web.Reply) -> bool:
    limited = "retry-after" in reply.headers or reply.headers.get("x-ratelimit-remaining") == "0"
    return limited or b"rate limit" in reply.body
