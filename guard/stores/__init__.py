"""Where the guard keeps its records: a table of texts, and claims that end with their holders."""

import contextlib
import hashlib
import importlib
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Protocol

from resume_conform.guard.errors import StoreError

FORMAT = 1
TABLE = "resume_conform_guard"
VARIABLE = "RESUME_CONFORM_GUARD_STORE"
DEFAULT = "sqlite:///guard.db"

_KINDS = {
    "sqlite": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "redis": "redis",
    "rediss": "redis",
    "unix": "redis",
}


class Backend(Protocol):
    """Safe to share between threads, and to use on both sides of a fork."""

    errors: tuple[type[Exception], ...]
    """What its driver raises."""

    def exists(self) -> bool:
        """Whether the guard's table exists. Asking creates nothing."""

    def create(self) -> None: ...

    def read(self, key: str) -> str | None: ...

    def swap(self, key: str, old: str | None, new: str) -> bool:
        """Store `new` if the key holds `old`, atomically, and return once it is on disk."""

    def scan(self, prefix: str) -> Iterator[str]: ...

    def claim(self, key: str) -> AbstractContextManager[bool]:
        """Try for the key without waiting. A claim has no lease that a slow holder could outlast:
        it ends with the block, or with the process or the connection that holds it."""

    def is_claimed(self, key: str) -> bool: ...


class Store:
    """A backend that is opened on first use, has the right format, and raises only StoreError."""

    def __init__(self, kind: str, target: str) -> None:
        self._kind, self._target = kind, target
        self._ready = False

    def __str__(self) -> str:
        return self._without_password(self._target)

    def exists(self) -> bool:
        with self._reporting():
            return self._backend.exists()

    def read(self, key: str) -> str | None:
        with self._reporting():
            return self._opened().read(key)

    def swap(self, key: str, old: str | None, new: str) -> bool:
        with self._reporting():
            return self._opened().swap(key, old, new)

    def scan(self, prefix: str) -> Iterator[str]:
        with self._reporting():
            yield from self._opened().scan(prefix)

    @contextlib.contextmanager
    def claim(self, key: str) -> Iterator[bool]:
        with contextlib.ExitStack() as stack:
            with self._reporting():
                claimed = stack.enter_context(self._opened().claim(key))
            yield claimed

    def is_claimed(self, key: str) -> bool:
        with self._reporting():
            return self._opened().is_claimed(key)

    @cached_property
    def _backend(self) -> Backend:
        try:
            module = importlib.import_module(f"{__name__}.{self._kind}")
        except ImportError as error:
            raise StoreError(
                f"This store needs a driver: pip install 'resume-conform[{self._kind}]' ({error})."
            ) from None
        backend: Backend = module.Backend(self._target)
        return backend

    def _opened(self) -> Backend:
        backend = self._backend
        if not self._ready:
            backend.create()
            if backend.read("format") is None:
                backend.swap("format", None, str(FORMAT))
            if (found := backend.read("format")) != str(FORMAT):
                raise StoreError(
                    f"The guard's store {self} has format {found}, and this release reads "
                    f"{FORMAT}. Upgrade resume-conform."
                )
            self._ready = True
        return backend

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        errors: tuple[type[Exception], ...] = (OSError, ValueError, *self._backend.errors)
        try:
            yield
        except errors as error:
            reason = self._without_password(" ".join(str(error).split()))
            # Not chained: a driver's message can quote the URL, password and all.
            raise StoreError(f"Cannot use the guard's store {self}: {reason}") from None

    def _without_password(self, text: str) -> str:
        found = re.findall(
            r"://[^:/]*:(.*)@|password\s*=\s*('(?:\\.|[^'])*'|[^&\s]+)", self._target
        )
        for secret in filter(None, map("".join, found)):
            # A malformed URL gets quoted in pieces.
            for piece in filter(None, [secret, *re.split(r"[@/:?#'\s]", secret)]):
                text = re.sub(rf"(?<![\w]){re.escape(piece)}(?![\w]|://)", "***", text)
        return text


_stores: dict[tuple[str, str], Store] = {}


class Address:
    """A store as the user named it. A later chdir does not affect a relative path."""

    def __init__(self, given: str | os.PathLike[str] | None) -> None:
        self._folder = os.getcwd()
        self._place = None if given is None else self._parse(os.fspath(given))

    @cached_property
    def store(self) -> Store:
        """The environment is read on first use, since applications often set it after imports."""
        place = self._place or self._parse(os.environ.get(VARIABLE) or DEFAULT)
        return _stores.setdefault(place, Store(*place))

    def _parse(self, text: str) -> tuple[str, str]:
        scheme, is_url, rest = text.partition("://")
        if not is_url and re.match(r"\s*\w+\s*=", text):  # libpq's other notation.
            return "postgres", text
        kind = _KINDS.get(scheme.lower()) if is_url else "sqlite"
        if not kind or (not is_url and text.partition(":")[0] in _KINDS):
            raise StoreError(
                f"A store's URL starts with sqlite:///, postgresql:// or redis://, "
                f"not {text.partition(':')[0]!r:.30}."
            )
        if kind != "sqlite":
            return kind, f"{scheme.lower()}://{rest}"
        path = rest[1:] if is_url else text
        if path in ("", ":memory:") or (is_url and not rest.startswith("/")):
            raise StoreError(
                "A SQLite store is a file: sqlite:///relative.db or sqlite:////absolute.db."
            )
        return kind, os.path.realpath(os.path.join(self._folder, os.path.expanduser(path)))


def number_of(key: str, bits: int) -> int:
    """Hash a key for a lock that takes a number. A collision only makes two keys take turns."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) >> (64 - bits)
