"""Lets an operator list, find and resolve operations. Only resolving takes a claim."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from resume_conform.guard.errors import GuardError, InFlight
from resume_conform.guard.protocol import Done, NotDone, entry
from resume_conform.guard.records import PREFIX, Operation, Record, decode
from resume_conform.guard.stores import Store


@dataclass(frozen=True)
class Sighting:
    """An operation as an operator sees it."""

    operation: Operation
    state: str
    """The stored state, or `running` while a call is at work on it."""

    def as_json(self) -> dict[str, Any]:
        return self.operation.as_json() | {
            "state": self.state,
            "provider_key": self.operation.provider_key,
        }


def operations(store: Store, id_prefix: str = "") -> Iterator[Sighting]:
    for operation in map(decode, store.scan(PREFIX + id_prefix)):
        running = operation.state != "done" and store.is_claimed(PREFIX + operation.id)
        yield Sighting(operation, "running" if running else operation.state)


def find(store: Store, given: str) -> Sighting:
    """Find one operation by the start of its id, or by the key that the provider saw."""
    start = given.strip().lower().partition("-")[0]
    found = list(operations(store, start)) if start.isalnum() and start.isascii() else []
    if not found:
        raise GuardError(f"No operation in {store} has an id like {given!r}.")
    if len(found) > 1:
        raise GuardError(f"{len(found)} operations in {store} have an id like {given!r}.")
    return found[0]


def resolve(
    store: Store, id: str, finding: Done | NotDone, note: str = "", *, new_key: bool = False
) -> None:
    record = Record(store, id)
    with store.claim(record.key) as claimed:
        known = record.read()
        assert known is not None
        if claimed and known.state == "done" and isinstance(finding, NotDone):
            raise GuardError(f"{id} is done. To free it would let the effect happen again.")
        if claimed and known.state == "done" and not known.unstorable:
            raise GuardError(f"{id} is done, and has its result.")
        suffix = f": {note}" if note else ""
        if isinstance(finding, Done):
            line = entry("resolved", f"done{suffix}")
            settled = known.after(
                line, state="done", result=finding.result, unstorable=None, finished=line.at
            )
        else:
            line = entry("resolved", ("not done, new key" if new_key else "not done") + suffix)
            generation = known.generation + 1 if new_key else known.generation
            settled = known.after(line, state="not-done", generation=generation, held=False)
        if not claimed or not record.write(settled):
            raise InFlight(f"A call is at work on {id}. Wait for it, or end its process.")
