"""PostgreSQL. A claim is an advisory lock, which ends with its connection."""

import atexit
import contextlib
import os
import weakref
from collections.abc import Iterator
from typing import Any

import psycopg

from resume_conform.guard.stores import TABLE, number_of

Connection = psycopg.Connection[tuple[Any, ...]]

_IDLE_KEPT = 4

# Keep-alives end the claims of a host that has vanished, after a minute. The idle time-out is off,
# because it would end the claim of a holder that is only slow.
_SET_UP = """
SELECT set_config(name, value, false)
FROM pg_settings JOIN (VALUES
    ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'),
    ('idle_session_timeout', '0'), ('default_transaction_isolation', 'read committed')
) AS wanted (name, value) USING (name)
UNION ALL
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""

# Advisory locks span the database, so the table's own id keeps two schemas' stores apart.
_LOCK = f"(%s::bigint # '{TABLE}'::regclass::oid::bigint)"


class Backend:
    errors = (psycopg.Error,)

    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._idle: list[Connection] = []
        self._all: weakref.WeakSet[Connection] = weakref.WeakSet()
        os.register_at_fork(after_in_child=self._drop_inherited)
        atexit.register(self._close_idle)

    def exists(self) -> bool:
        return self._query("SELECT to_regclass(%s)", TABLE) != [(None,)]

    def create(self) -> None:
        if not self.exists():
            # Two creators can both pass IF NOT EXISTS, so they take turns.
            self._query(
                f"DO $$ BEGIN PERFORM pg_advisory_xact_lock({number_of(TABLE, 63)});"
                f" CREATE TABLE IF NOT EXISTS {TABLE}"
                ' (key text COLLATE "C" PRIMARY KEY, record text NOT NULL); END $$'
            )

    def read(self, key: str) -> str | None:
        rows = self._query(f"SELECT record FROM {TABLE} WHERE key = %s", key)
        return str(rows[0][0]) if rows else None

    def swap(self, key: str, old: str | None, new: str) -> bool:
        if old is None:
            insert = f"INSERT INTO {TABLE} VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING 1"
            return bool(self._query(insert, key, new))
        update = f"UPDATE {TABLE} SET record = %s WHERE key = %s AND record = %s RETURNING 1"
        return bool(self._query(update, new, key, old))

    def scan(self, prefix: str) -> Iterator[str]:
        query = f"SELECT record FROM {TABLE} WHERE starts_with(key, %s)"
        return (record for (record,) in self._query(query, prefix))

    @contextlib.contextmanager
    def claim(self, key: str) -> Iterator[bool]:
        number = number_of(key, 63)
        connection, ((claimed,),) = self._begin(f"SELECT pg_try_advisory_lock({_LOCK})", number)
        try:
            yield bool(claimed)
        finally:
            try:
                if claimed:
                    connection.execute("SELECT pg_advisory_unlock_all()")
            except BaseException as error:
                connection.close()  # Closing it ends the claim too.
                if not isinstance(error, psycopg.Error):
                    raise
            else:
                self._give_back(connection)

    def is_claimed(self, key: str) -> bool:
        query = (
            "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database"
            " WHERE locktype = 'advisory' AND datname = current_database() AND granted"
            f" AND (classid::bigint << 32 | objid::bigint) = {_LOCK}"
        )
        return bool(self._query(query, number_of(key, 63)))

    def _query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        connection, rows = self._begin(sql, *parameters)
        self._give_back(connection)
        return rows

    def _begin(self, sql: str, *parameters: object) -> tuple[Connection, list[tuple[Any, ...]]]:
        """Run a statement on a connection that the caller keeps. Each is safe to send twice."""
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = psycopg.connect(self._dsn, autocommit=True), True
                self._all.add(connection)
            try:
                if is_new:
                    connection.execute(_SET_UP)
                cursor = connection.execute(sql, parameters or None)
                return connection, cursor.fetchall() if cursor.description else []
            except BaseException:
                died_while_idle = connection.broken and not is_new
                connection.close()
                if not died_while_idle:
                    raise

    def _give_back(self, connection: Connection) -> None:
        if len(self._idle) < _IDLE_KEPT:
            self._idle.append(connection)
        else:
            connection.close()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _drop_inherited(self) -> None:
        """Drop a forked child's sockets, which would keep a dead parent's claims alive. Each is
        first replaced by /dev/null, or closing it would end the parent's session too."""
        with open(os.devnull, "wb") as nothing:
            for connection in list(self._all):
                if not connection.closed:
                    os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
                    connection.close()
        self._idle.clear()
