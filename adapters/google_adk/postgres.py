"""DatabaseSessionService on PostgreSQL."""

from contextlib import AsyncExitStack

# SQLAlchemy would import the dialect once in every forked worker.
import sqlalchemy.dialects.postgresql.psycopg  # noqa: F401
from google.adk.sessions.database_session_service import DatabaseSessionService
from psycopg.conninfo import conninfo_to_dict

from resume_conform.adapters.driver import Setup


def open_postgres(setup: Setup, closing: AsyncExitStack) -> DatabaseSessionService:
    assert setup.dsn is not None
    settings = conninfo_to_dict(setup.dsn)
    service = DatabaseSessionService("postgresql+psycopg://", connect_args=settings)
    closing.push_async_callback(service.close)
    return service
