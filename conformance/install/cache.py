"""The environments that are cached: listing and pruning them."""

import fcntl
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from resume_conform.conformance.errors import unknown
from resume_conform.conformance.install import environments

State = Literal["ready", "half-built", "removed", "in use"]


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    bytes: int
    state: State


def entries(patterns: Sequence[str], *, prune: bool) -> list[Entry]:
    def matches(path: Path, pattern: str) -> bool:
        glob = pattern.lower().replace("@", "-")
        return fnmatchcase(path.name, glob) or fnmatchcase(path.name, f"{glob}-*")

    cached = environments.cached()
    for pattern in patterns:
        if not any(matches(path, pattern) for path in cached):
            raise unknown("environment", pattern, (path.name for path in cached))
    found = []
    for path in cached:
        if not patterns or any(matches(path, pattern) for pattern in patterns):
            size = _size(path)
            found.append(Entry(path.name, str(path), size, _prune(path) if prune else _state(path)))
    return found


def _state(path: Path) -> State:
    return "ready" if environments.load_whole(path) else "half-built"


def _size(path: Path) -> int:
    total = 0
    for parent, _, files in os.walk(path):
        for name in files:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _prune(path: Path) -> State:
    with environments.users_file(path).open("a") as users:
        try:
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return "in use"
        shutil.rmtree(path)
    return "removed"
