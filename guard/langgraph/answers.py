"""Stores a thread's answers, and matches new ones to pauses. Writers hold the thread's claim."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from resume_conform.guard.errors import GuardError, InFlight, StoreError
from resume_conform.guard.identity import canonical
from resume_conform.guard.stores import Store

_AFTER_UPDATE = "After update_state, invoke(None, config) makes it ask anew."


class ConflictingAnswer(GuardError):
    """The pause has another answer already, and the first is final."""


class NotWaiting(GuardError):
    """The answer is for no pause that waits, or it cannot be told which one it is for."""


def thread_key(thread: object) -> str:
    return f"thread:{json.dumps(str(thread))}"


class Answers:
    def __init__(self, store: Store, thread: object) -> None:
        self._store, self._key = store, thread_key(thread)
        self._seen = store.read(self._key)
        try:
            self._given: dict[str, dict[str, Any]] = json.loads(self._seen or "{}")
            """By interrupt id, oldest first: the `value`, and the `checkpoint` that it came at."""
        except ValueError:
            raise StoreError(f"The guard's store holds a damaged record of {self._key}.") from None

    def __contains__(self, pause: str) -> bool:
        return pause in self._given

    def __getitem__(self, pause: str) -> Any:
        return self._given[pause]["value"]

    def accept(
        self, sent: dict[str, Any], waiting: Sequence[str], checkpoint: str
    ) -> dict[str, Any]:
        """Store the answers that are new, and return them. Repeats are left out."""
        sent = _as_json(sent)
        for pause, value in sent.items():
            if pause in self and canonical(value) != canonical(self[pause]):
                raise ConflictingAnswer(
                    f"The pause {pause} was answered with {self[pause]!r:.80}, and that is final. "
                    "To give another answer, fork the run."
                )
            if pause not in self and pause not in waiting:
                raise NotWaiting(f"The thread is not waiting at the pause {pause}. {_AFTER_UPDATE}")
        new = {pause: value for pause, value in sent.items() if pause not in self}
        if new:
            entries = {pause: {"value": new[pause], "checkpoint": checkpoint} for pause in new}
            self._save(self._given | entries)
        return new

    def given_at(self, checkpoint: str | None) -> list[str]:
        """The pauses that were answered at this checkpoint, or at any if it is None."""
        return [p for p, given in self._given.items() if checkpoint in (None, given["checkpoint"])]

    def withdraw(self, pause: str) -> None:
        self._save({other: given for other, given in self._given.items() if other != pause})

    def _save(self, given: dict[str, dict[str, Any]]) -> None:
        text = json.dumps(given)
        if not self._store.swap(self._key, self._seen, text):
            raise InFlight("Another call has taken over this thread.")
        self._seen, self._given = text, json.loads(text)


def only_pause(candidates: Collection[str]) -> str:
    """The pause that a plain value is for. It names none, so there must be just one candidate."""
    if not candidates:
        raise NotWaiting(f"The thread is not waiting for an answer. {_AFTER_UPDATE}")
    if len(candidates) > 1:
        raise NotWaiting(
            "This thread has paused more than once, so an answer must say which pause it is "
            "for: Command(resume={interrupt.id: value})."
        )
    return next(iter(candidates))


def is_keyed(resume: object) -> bool:
    """Whether this is a map by interrupt id and not a plain dict, by LangGraph's own test."""
    if not isinstance(resume, Mapping) or not resume:
        return False
    return all(re.fullmatch(r"[0-9a-f]{32}", str(key)) for key in resume)


def _as_json(resume: object) -> Any:
    try:
        return json.loads(json.dumps(resume, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(f"An answer is stored as JSON, and this one cannot be: {error}.") from None
