"""What is stored about an operation, as one JSON document under its key."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from resume_conform.guard.errors import StoreError
from resume_conform.guard.stores import Store

PREFIX = "operation:"

State = Literal["unknown", "needs-human", "not-done", "done"]
"""An operation is `unknown` from before its call until its result is stored."""

Happening = Literal["called", "returned", "raised", "reconciled", "needs-human", "resolved"]


@dataclass(frozen=True)
class Entry:
    at: float
    what: Happening
    by: str
    """The host and the process."""
    detail: str = ""


@dataclass(frozen=True)
class Operation:
    id: str
    name: str
    module: str | None
    """Where the function was defined. None if the user gave a name, which is trusted as unique."""
    identity: Any
    arguments: dict[str, Any]
    state: State
    first_sent: float
    """The provider's window counts from here."""
    generation: int = 1
    """Grows when the effect is meant to happen anew, so the provider must see a new key."""
    result: Any = None
    unstorable: str | None = None
    finished: float | None = None
    held: bool = False
    """The function itself asked for a person, so a reconciler's "not done" does not free it."""
    log: tuple[Entry, ...] = ()

    @property
    def provider_key(self) -> str:
        return self.id if self.generation == 1 else f"{self.id}-{self.generation}"

    def after(self, entry: Entry, **changes: Any) -> "Operation":
        return replace(self, log=(*self.log, entry), **changes)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"log": [vars(entry) for entry in self.log]}


def decode(text: str) -> Operation:
    try:
        fields = json.loads(text)
        operation = Operation(**fields | {"log": tuple(Entry(**e) for e in fields["log"])})
        if operation.state not in get_args(State):
            raise ValueError(operation.state)
    except (ValueError, TypeError, KeyError):
        raise StoreError(f"The guard's store holds a damaged record: {text[:80]!r}") from None
    return operation


class Record:
    """One operation's entry in a store. A write fails if it has changed since we last saw it."""

    def __init__(self, store: Store, id: str) -> None:
        self.store = store
        self.key = PREFIX + id
        self._seen: str | None = None

    def read(self) -> Operation | None:
        self._seen = self.store.read(self.key)
        return None if self._seen is None else decode(self._seen)

    def write(self, operation: Operation) -> bool:
        text = json.dumps(operation.as_json())
        if written := self.store.swap(self.key, self._seen, text):
            self._seen = text
        return written

    def amend(self, operation: Operation, change: Callable[[Operation], Operation]) -> Operation:
        """Store a change, and apply it afresh for as long as other writers get in first."""
        while not self.write(changed := change(operation)):
            operation = self.read() or operation
        return changed
