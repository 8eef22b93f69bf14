"""The failures that a user is told about in one message, with no traceback."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """The command or its input is wrong. Exit status 2."""


class SetupError(Exception):
    """Something that the measurement needs could not be had. Exit status 3."""


def unknown(what: str, given: str, known: Iterable[str]) -> UsageError:
    names = list(dict.fromkeys(known))
    nearest = difflib.get_close_matches(given.lower(), names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return UsageError(f"No {what} matches {given!r}. {hint if names else 'There is none.'}")
