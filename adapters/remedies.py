"""Libraries that claim to mend what a framework breaks, and how each wraps an effect.

A remedy that wraps the framework itself is applied by the driver, on the backends that list it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from resume_conform.adapters.declaration import Feature

Answers = dict[str, object]
Effect = Callable[[str, Answers], str]
"""From a step's name and its answers, which are its business identity, to its token."""


class Provider(Protocol):
    """The ledger. It treats every remedy alike: it honours a key if one is sent."""

    def commit(self, key: str | None) -> str: ...

    def look_up(self, key: str) -> str | None: ...


class Wrap(Protocol):
    def __call__(self, provider: Provider, folder: Path, dsn: str | None) -> Effect:
        """The folder is the remedy's own. With a `dsn`, the trial is on PostgreSQL."""


@dataclass(frozen=True)
class Remedy:
    description: str
    requires: tuple[str, ...] = ()
    wrap: Wrap | None = None
    lacks: Mapping[Feature, str] = field(default_factory=dict)
    """What stops working under it even with no fault, so that no control could pass."""


def guard_store(folder: Path, dsn: str | None) -> str:
    return dsn or str(folder / "guard.db")


def _with_guard(provider: Provider, folder: Path, dsn: str | None) -> Effect:
    from resume_conform.guard import Done, NotDone, once, operation_id

    def find(step: str, answers: Answers) -> Done | NotDone:
        token = provider.look_up(operation_id())
        return Done(token) if token else NotDone()

    @once(name="effect", store=guard_store(folder, dsn), reconcile=find, window=timedelta(hours=24))
    def effect(step: str, answers: Answers) -> str:
        return provider.commit(operation_id())

    return effect


def _with_idempotent_tools(provider: Provider, folder: Path, dsn: str | None) -> Effect:
    from idempotent_tools import SQLiteBackend, idempotent

    def effect(step: str, answers: Answers) -> str:
        return provider.commit(None)  # It hands the function no key.

    wrapped: Effect = idempotent(backend=SQLiteBackend(str(folder / "store.db")))(effect)
    return wrapped


REMEDIES: Mapping[str, Remedy] = {
    "guard": Remedy(
        "resume_conform.guard: the effect guard, and on LangGraph the approval guard too.",
        wrap=_with_guard,
    ),
    "remit": Remedy(
        "remit-contract 0.1.2 around LangGraph's checkpointer, with its validator and its gate.",
        ("remit-contract==0.1.2",),
        lacks={
            Feature.TWO_PAUSES_IN_A_STEP: "remit's gate takes one answer for each checkpoint, "
            "so it refuses the answer to a step's second pause."
        },
    ),
    "idempotent-tools": Remedy(
        "idempotent-tools 0.1.1 around every effect, on SQLite and with its defaults.",
        ("idempotent-tools==0.1.1",),
        _with_idempotent_tools,
    ),
}
