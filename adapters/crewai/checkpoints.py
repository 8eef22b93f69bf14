"""Where CrewAI's checkpoints go, and which of them a recovery starts from."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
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
            if sqlite3.sqlite_version_info < (3, 45):
                raise UnusableEnvironment(
                    "CrewAI's SqliteProvider needs SQLite 3.45 or later, and this Python has "
                    f"{sqlite3.sqlite_version}: every checkpoint would fail while the run reports "
                    "success. Use the json backend, or a Python with a newer SQLite."
                )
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
        """The checkpoint that was taken last, or the one written last if that is torn.

        Writers overlap, so a checkpoint can land after one that was taken later.
        """
        written = self._rows() if isinstance(self._provider, SqliteProvider) else self._files()
        taken = {location: time for location in written if (time := self._taken_at(location))}
        if written and written[-1] not in taken:
            return written[-1]
        return max(taken, key=taken.__getitem__, default=None)

    def inspect(self, read: Callable[[list[Entity]], Stored]) -> Stored:
        newest = self.newest()
        if newest is None:
            return Stored(exists=False)
        try:
            checkpoint = self._load(newest)
        except json.JSONDecodeError as error:
            return Stored(exists=True, damage=f"the newest checkpoint is not JSON: {error}")
        return read(checkpoint["entities"])

    def _load(self, location: str) -> Any:
        """Read plain JSON, because restoring a checkpoint emits events that can write new ones."""
        return json.loads(self._provider.from_checkpoint(location))

    def _taken_at(self, location: str) -> datetime | None:
        """The time of the last event in a checkpoint. None if it is torn."""
        try:
            nodes = self._load(location)["event_record"]["nodes"].values()
        except json.JSONDecodeError:
            return None
        return max(datetime.fromisoformat(node["event"]["timestamp"]) for node in nodes)

    # No provider lists its checkpoints. These give the order of `crewai checkpoint list`, reversed.

    def _files(self) -> list[str]:
        files = self._path.rglob("*.json")
        return [str(file) for file in sorted(files, key=lambda f: (f.stat().st_mtime_ns, f))]

    def _rows(self) -> list[str]:
        if not has_table(self._path, "checkpoints"):
            return []
        with closing(sqlite3.connect(self._path)) as database:
            rows = database.execute("SELECT id FROM checkpoints ORDER BY rowid").fetchall()
        return [f"{self._path}#{name}" for (name,) in rows]


def has_table(path: Path, name: str) -> bool:
    """Whether the database has the table. A kill can land between the creation of the two."""
    if not path.exists():
        return False
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return bool(database.execute(query, (name,)).fetchall())
