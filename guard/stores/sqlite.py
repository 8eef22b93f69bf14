"""A SQLite file. A claim is the kernel's lock on one byte of an empty file beside it."""

import contextlib
import errno
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from typing import Any

from resume_conform.guard.steps import backoff
from resume_conform.guard.stores import TABLE, number_of

_BUSY_SECONDS = 30
_OFFSET_BITS = 40  # Every common file system lets a file be this long.
_PAGE = 1000


class _Claims:
    """The kernel's locks belong to the process, so its threads are told apart by a set."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None  # Never closed: that would drop all our locks.
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._mutex = threading.RLock()
        self._held: set[int] = set()
        if self._descriptor is not None:  # Its position is shared with the parent's.
            os.close(self._descriptor)
            self._descriptor = None

    def _lock(self, command: int, offset: int) -> bool:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        try:
            os.lockf(self._descriptor, command, 1)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        return True

    @contextlib.contextmanager
    def claim(self, offset: int) -> Iterator[bool]:
        with self._mutex:
            if claimed := offset not in self._held and self._lock(os.F_TLOCK, offset):
                self._held.add(offset)
        try:
            yield claimed
        finally:
            if claimed:
                with self._mutex:
                    self._lock(os.F_ULOCK, offset)
                    self._held.discard(offset)

    def is_claimed(self, offset: int) -> bool:
        with self._mutex:
            return offset in self._held or not self._lock(os.F_TEST, offset)


_claims: dict[str, _Claims] = {}


class Backend:
    errors = (sqlite3.Error,)

    def __init__(self, path: str) -> None:
        self._path = path
        self._claims = _claims.setdefault(path, _Claims(f"{path}-claims"))
        self._mutex = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        # Close before a fork: a child with an inherited connection misjudges locks and loses rows.
        os.register_at_fork(
            before=self._before_fork,
            after_in_parent=lambda: self._mutex.release(),
            after_in_child=lambda: setattr(self, "_mutex", threading.RLock()),
        )

    def exists(self) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return os.path.exists(self._path) and bool(self._execute(query, TABLE)[0])

    def create(self) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        deadline = time.monotonic() + _BUSY_SECONDS
        for sleep in backoff():
            try:  # SQLite does not wait for this lock by itself.
                self._execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
                if time.monotonic() > deadline:
                    raise
                time.sleep(sleep)
        if not self.exists():
            self._execute(
                f"CREATE TABLE IF NOT EXISTS {TABLE} (key TEXT PRIMARY KEY, record TEXT NOT NULL)"
            )

    def read(self, key: str) -> str | None:
        rows, _ = self._execute(f"SELECT record FROM {TABLE} WHERE key = ?", key)
        return str(rows[0][0]) if rows else None

    def swap(self, key: str, old: str | None, new: str) -> bool:
        if old is None:
            return self._execute(f"INSERT OR IGNORE INTO {TABLE} VALUES (?, ?)", key, new)[1] == 1
        update = f"UPDATE {TABLE} SET record = ? WHERE key = ? AND record = ?"
        return self._execute(update, new, key, old)[1] == 1

    def scan(self, prefix: str) -> Iterator[str]:
        query = f"SELECT key, record FROM {TABLE} WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        start = prefix
        while rows := self._execute(query, start, prefix + "\U0010ffff", _PAGE)[0]:
            yield from (record for _, record in rows)
            start = rows[-1][0] + " "

    def claim(self, key: str) -> contextlib.AbstractContextManager[bool]:
        return self._claims.claim(number_of(key, _OFFSET_BITS))

    def is_claimed(self, key: str) -> bool:
        return self._claims.is_claimed(number_of(key, _OFFSET_BITS))

    def _execute(self, sql: str, *parameters: object) -> tuple[list[Any], int]:
        with self._mutex:
            if not self._connection:
                connection = sqlite3.connect(
                    self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
                connection.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
                self._connection = connection
            cursor = self._connection.execute(sql, parameters)
            return cursor.fetchall(), cursor.rowcount

    def _before_fork(self) -> None:
        self._mutex.acquire()
        if self._connection:
            self._connection.close()
            self._connection = None
