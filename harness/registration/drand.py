"""Waiting for a drand round, and fetching it from whichever relay has it."""

from collections.abc import Sequence

from harness.errors import Mismatch
from harness.progress import Progress
from harness.records.anchors import Round
from harness.registration import chains, web
from harness.registration.plan import Chain

ENDPOINTS = [
    "https://api.drand.sh",
    "https://api2.drand.sh",
    "https://api3.drand.sh",
    "https://drand.cloudflare.com",
]

_PAUSES_S = [1, 2, 4, 8]
_PATIENCE_S = 600
"""After a halt the network fills in its rounds late. No other round may stand in."""


def wait_for(chain: Chain, number: int, endpoints: Sequence[str], clock: web.Clock, progress: Progress) -> Round:
    due = chains.time_of(chain, number)
    if (left := due - clock.now()) > 0:
        progress.say(f"Round {number} is due at {web.utc(due)}. It is safe to stop, and to run this again later.")
        with progress.task(f"Waiting for round {number}", left, "s") as advance:
            while (now := due - clock.now()) > 0:
                advance(left - now)
                left = now
                clock.sleep(min(1.0, left))
    pauses = list(_PAUSES_S)
    while True:
        problems, late = [], False
        for endpoint in endpoints:
            url = f"{endpoint.rstrip('/')}/{chain.hash}/public/{number}"
            try:
                reply = web.request(url)
                if reply.status == 200:
                    beacon = chains.parse_round(reply.body)
                    chains.verify(chain, beacon, number)
                    return beacon
                late |= reply.status in (404, 425)
                problems.append(f"{url}: HTTP {reply.status}")
            except web.Unreachable as error:
                problems.append(str(error))
            except Mismatch as error:
                problems.append(f"{url}: {error}")
        if not pauses and not (late and clock.now() < due + _PATIENCE_S):
            raise web.Unreachable(
                f"No relay gave round {number}:\n  " + "\n  ".join(problems) + "\n"
                "The freeze stands. Run register again to go on, with --endpoint URL to ask another relay."
            )
        pause = pauses.pop(0) if pauses else _PAUSES_S[-1]
        progress.say(f"No relay has given round {number} yet. Asking again in {pause} s.")
        clock.sleep(pause)
