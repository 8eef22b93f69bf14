"""The failures that a user is told about in one message, with no traceback."""

import difflib
import errno
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path


class UsageError(Exception):
    """The command or its input is wrong. Exit status 2."""


class SetupError(Exception):
    """Something that the measurement needs could not be had. Exit status 3."""


def cannot_write(path: Path, error: OSError) -> UsageError | SetupError:
    """A failed write. It is wrong usage if the path is at fault, but not if the disk or pipe is."""
    message = f"Cannot write to {path}: {error.strerror}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE):
        return SetupError(message)
    return UsageError(message)


def suggestion(given: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    if nearest := difflib.get_close_matches(given.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none."


def unknown(what: str, given: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"No {what} matches {given!r}. {suggestion(given, known)}")


def matching(what: str, patterns: Sequence[str], names: Sequence[str]) -> set[str]:
    """The names that a user's globs select. A glob that selects none is an error."""
    found = set()
    for pattern in patterns:
        if not (hits := [name for name in names if fnmatchcase(name, pattern.lower())]):
            raise unknown(what, pattern, names)
        found.update(hits)
    return found
