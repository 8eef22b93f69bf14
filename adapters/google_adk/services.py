"""The session service of each backend."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from google.adk.sessions.base_session_service import BaseSessionService
from google.adk.sessions.in_memory_session_service import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from resume_conform.adapters.driver import Setup, UnusableEnvironment

Opener = Callable[[Setup, AsyncExitStack], BaseSessionService]

_OPENERS: dict[str, Opener] = {
    "sqlite": lambda setup, _: SqliteSessionService(str(setup.store / "sessions.db")),
    "memory": lambda *_: InMemorySessionService(),
}
_IMPORT_ERRORS: dict[str, ImportError] = {}

# An environment holds only the packages of the backends that it was built for.
try:
    from resume_conform.adapters.google_adk.postgres import open_postgres

    _OPENERS["postgres"] = open_postgres
except ImportError as error:
    _IMPORT_ERRORS["postgres"] = error


def opener(backend: str) -> Opener:
    if error := _IMPORT_ERRORS.get(backend):
        raise UnusableEnvironment(f"the {backend} backend cannot be imported: {error}")
    return _OPENERS[backend]
