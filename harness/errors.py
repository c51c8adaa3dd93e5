"""The errors that users see. Each carries the exit status that it gives the command."""

import difflib
from collections.abc import Iterable

HOLDS, FAILS, BAD_INPUT, NOT_ESTABLISHED = 0, 1, 2, 3


class HarnessError(Exception):
    """Bad input or a failed run. The message names the object, the cause and the next step."""

    exit_status = BAD_INPUT


class DecoderError(HarnessError):
    """A decoder raised an error, or gave the wrong kind of answer. Its process is still alive."""


class Mismatch(HarnessError):
    """The evidence contradicts its freeze, or itself."""

    exit_status = FAILS


class NotCheckable(HarnessError):
    """The evidence is missing, or this machine cannot check it."""

    exit_status = NOT_ESTABLISHED


def worst(statuses: Iterable[int]) -> int:
    """The exit status of several results together: a failure outranks an open question."""
    return min(statuses, key=(FAILS, BAD_INPUT, NOT_ESTABLISHED, HOLDS).index, default=HOLDS)


def suggest(found: object, valid: Iterable[str]) -> str:
    """A sentence with the valid spelling nearest to `found`, or with all of them if none is near."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(found).lower(), names, n=1, cutoff=0.5)
    if nearest:
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
