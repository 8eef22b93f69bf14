"""What the controller can tell a worker to do."""

from dataclasses import dataclass
from pathlib import Path

from resume_conform.adapters.driver import Answer
from resume_conform.adapters.plan import Plan


@dataclass(frozen=True)
class Prepare:
    """Always first: build the driver, then report ready."""

    variant: str
    backend: str
    release: str
    plan: Plan
    store: Path
    dsn: str | None
    replica: int
    remedy: str | None
    driver_applies_remedy: bool


@dataclass(frozen=True)
class Perform:
    call: int
    verb: str
    answer: Answer | None
    watch_store: bool
    """Stop at a barrier before every mutation of the store."""


@dataclass(frozen=True)
class Inspect:
    until_finished: tuple[str, ...] | None = None
    """In a live run: first let background writes land, and wait until these steps are stored."""


@dataclass(frozen=True)
class Leave:
    """End as a process normally does, exit handlers and all."""
