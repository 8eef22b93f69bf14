"""Where CrewAI's checkpoints go, and which of them a recovery starts from."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from crewai.state import CheckpointConfig, JsonProvider, SqliteProvider

from resume_conform.adapters.driver import Setup, Stored, UnusableEnvironment

Entity = dict[str, Any]
"""A flow, crew or agent as a checkpoint holds it."""


class Checkpoints:
    def __init__(self, setup: Setup, on_events: Sequence[Any]) -> None:
        self._on_events = list(on_events)
        self._provider: JsonProvider | SqliteProvider
        if setup.backend == "sqlite":
            _require_jsonb()
            self._provider, self._path = SqliteProvider(), setup.store / "checkpoints.db"
        else:
            self._provider, self._path = JsonProvider(), setup.store / "checkpoints"

    def config(self, restore_from: str | None = None) -> CheckpointConfig:
        return CheckpointConfig(
            location=str(self._path),
            on_events=self._on_events,
            provider=self._provider,
            restore_from=restore_from,
        )

    def newest(self) -> str | None:
        """The checkpoint that `crewai checkpoint resume` would take. No provider can list them."""
        if isinstance(self._provider, SqliteProvider):
            return self._newest_row()
        return self._newest_file()

    def inspect(self, read: Callable[[list[Entity]], Stored]) -> Stored:
        """Read the newest checkpoint as plain JSON: to restore it would write new ones."""
        newest = self.newest()
        if newest is None:
            return Stored(exists=False)
        try:
            checkpoint = json.loads(self._provider.from_checkpoint(newest))
        except json.JSONDecodeError as error:
            return Stored(exists=True, damage=f"the newest checkpoint is not JSON: {error}")
        return read(checkpoint["entities"])

    def _newest_file(self) -> str | None:
        # Times can tie. The later checkpoint is then the longer, as each holds all events so far.
        files = [(file.stat(), str(file)) for file in self._path.rglob("*.json")]
        ordered = sorted((stat.st_mtime_ns, stat.st_size, name) for stat, name in files)
        return ordered[-1][-1] if ordered else None

    def _newest_row(self) -> str | None:
        if not self._path.exists():
            return None
        with closing(sqlite3.connect(self._path)) as database:
            if not has_table(database, "checkpoints"):
                return None
            row = database.execute("SELECT id FROM checkpoints ORDER BY rowid DESC").fetchone()
        return f"{self._path}#{row[0]}" if row else None


def has_table(database: sqlite3.Connection, name: str) -> bool:
    """A kill can land between the creation of a database and that of its tables."""
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())


def _require_jsonb() -> None:
    if sqlite3.sqlite_version_info < (3, 45):
        raise UnusableEnvironment(
            f"CrewAI's SqliteProvider needs SQLite 3.45 or later, and this Python has "
            f"{sqlite3.sqlite_version}: every checkpoint would fail while the run reports success. "
            "Use the json backend, or a Python with a newer SQLite."
        )
