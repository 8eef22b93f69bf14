"""One guarded call, from the first look at the store to the stored result.

The function is called only under the operation's claim, unless `in_flight="run"`, and only once a
durable record says that it may have been called.
"""

import json
import os
import socket
import time
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, Literal

from resume_conform.guard.errors import (
    ArgumentsDiffer,
    InFlight,
    NeedsHuman,
    StoreError,
    UnstorableResult,
)
from resume_conform.guard.identity import canonical
from resume_conform.guard.records import Entry, Happening, Operation, Record
from resume_conform.guard.steps import Protocol, Step, backoff
from resume_conform.guard.stores import Store


@dataclass(frozen=True)
class Done:
    """From a reconciler: the effect happened, and this is what the function would have returned."""

    result: Any = None


@dataclass(frozen=True)
class NotDone:
    """From a reconciler: the provider has no trace of the effect."""


@dataclass(frozen=True)
class CannotTell:
    """From a reconciler: it could not find out whether the effect happened."""

    reason: str = "no reason was given"


@dataclass(frozen=True)
class Policy:
    reconciles: bool
    honours_key: bool
    window: float | None
    ttl: float | None
    in_flight: Literal["wait", "raise", "run"]


@dataclass(frozen=True)
class Work:
    what: Literal["call", "reconcile"]
    provider_key: str


def entry(what: Happening, detail: str = "") -> Entry:
    return Entry(time.time(), what, f"{socket.gethostname()}:{os.getpid()}", detail)


class Call:
    result: Any
    """Set once `protocol` has run to its end."""

    def __init__(self, wanted: Operation, store: Store, policy: Policy) -> None:
        self._wanted = wanted
        self._record = Record(store, wanted.id)
        self._policy = policy

    def protocol(self) -> Protocol[Work]:
        sleeps = backoff()
        while not self._replays(self._read()):
            with self._record.store.claim(self._record.key) as claimed:
                if claimed or self._policy.in_flight == "run":
                    if (yield from self._settle(claimed)):
                        return
                elif self._policy.in_flight == "raise":
                    raise InFlight(f"Another call is at work on {self._title}.")
            yield next(sleeps)

    def _settle(self, claimed: bool) -> Generator[Step[Work], None, bool]:
        """Replay, reconcile or call. Return False if another writer got in first, to try again."""
        known = self._read()
        if self._replays(known):
            return True
        if known and known.state in ("unknown", "needs-human") and claimed:
            finding = yield from self._reconcile(known)
            if isinstance(finding, Done):
                return self._finish(known, finding.result, entry("reconciled", "done"))
            if self._policy.reconciles:
                known = known.after(entry("reconciled", "not done"))
        intent = self._intent(known)
        if not self._record.write(intent):
            return False
        step = Step(Work("call", intent.provider_key))
        yield step
        if step.error:
            self._note_failure(intent, step.error)
            raise step.error
        return self._finish(intent, step.value, entry("returned"))

    def _reconcile(self, known: Operation) -> Generator[Step[Work], None, Done | NotDone]:
        """Settle an unknown outcome, or raise NeedsHuman. `NotDone` means safe to send again."""
        policy, step = self._policy, Step(Work("reconcile", known.provider_key))
        if policy.reconciles:
            yield step
        # Judged after the reconciler has answered, since the key may have expired while it asked.
        expired = policy.window is not None and time.time() - known.first_sent >= policy.window
        match step.value:
            case Done():
                return step.value
            case _ if known.held:
                why = "the function asked for a person"
            case NotDone() if not expired:
                return step.value
            case NotDone():
                why = "the reconciler found nothing, but the provider's window has passed"
            case CannotTell(reason):
                why = f"the reconciler cannot tell: {reason}"
            case _ if step.error:
                why = f"the reconciler raised {_describe(step.error)}"
            case other if policy.reconciles:
                why = f"the reconciler returned {other!r:.80}, not Done, NotDone or CannotTell"
            case _ if policy.honours_key and not expired:
                return NotDone()
            case _ if policy.honours_key:
                why = "the provider's window has passed, and there is no reconciler"
            case _:
                why = "there is no reconciler, and the provider is not declared to honour the key"
        if (known.state, known.log[-1].detail) != ("needs-human", why):
            self._record.write(known.after(entry("needs-human", why), state="needs-human"))
        error = NeedsHuman(
            f"The outcome of {self._title} is unknown: {why}. Find out from the provider, "
            f"then run 'resume-conform guard resolve {known.id}'."
        )
        error.operation = known.id
        raise error from step.error

    def _intent(self, known: Operation | None) -> Operation:
        called = entry("called")
        if known is None:
            return self._wanted.after(called, first_sent=called.at)
        if known.state == "done":  # Its time to live is over.
            anew = replace(self._wanted, generation=known.generation + 1, log=known.log)
            return anew.after(called, first_sent=called.at)
        if known.state == "not-done":  # A person has confirmed that no attempt took effect.
            return known.after(
                called, state="unknown", first_sent=called.at, arguments=self._wanted.arguments
            )
        return known.after(called, state="unknown")

    def _note_failure(self, intent: Operation, error: Exception) -> None:
        # A NeedsHuman that already names an operation comes from a guarded call inside this one.
        is_own = isinstance(error, NeedsHuman) and not error.operation

        def noted(now: Operation) -> Operation:
            if is_own and now.state != "done":
                return now.after(entry("needs-human", str(error)), state="needs-human", held=True)
            return now.after(entry("raised", _describe(error)))

        if isinstance(error, NeedsHuman) and is_own:
            error.operation = intent.id
        try:
            self._record.amend(intent, noted)
        except StoreError as failure:  # Safe to lose: the record already says unknown.
            error.add_note(str(failure))

    def _finish(self, known: Operation, value: Any, how: Entry) -> Literal[True]:
        try:
            result, unstorable = json.loads(json.dumps(value, allow_nan=False)), None
        except (TypeError, ValueError, RecursionError) as error:
            result, unstorable = None, str(error)

        def finished(now: Operation) -> Operation:
            if now.state == "done" or now.generation != known.generation:
                return now.after(how)  # The first result stands.
            return now.after(
                how, state="done", result=result, unstorable=unstorable, finished=how.at
            )

        try:
            stored = self._record.amend(known, finished)
        except StoreError as error:
            raise StoreError(
                f"{self._title} took effect, but that could not be recorded, "
                f"so its outcome counts as unknown. {error}"
            ) from error
        if stored.generation != known.generation:
            stored = replace(known, result=result, unstorable=unstorable)
        self._deliver(stored)
        return True

    def _read(self) -> Operation | None:
        known = self._record.read()
        if known and known.state != "not-done" and not self._has_expired(known):
            self._refuse_if_different(known)
        return known

    def _refuse_if_different(self, known: Operation) -> None:
        ours, theirs = self._wanted.arguments, known.arguments
        if known.module and self._wanted.module and known.module != self._wanted.module:
            raise ArgumentsDiffer(
                f"{self._title} was first called in the module {known.module}. If the function "
                f"has moved, give it name={known.name!r}. If it is another, give it another name."
            )
        if canonical(ours) != canonical(theirs):
            changed = [
                name
                for name in ours | theirs
                if name not in ours.keys() & theirs.keys()
                or canonical(ours[name]) != canonical(theirs[name])
            ]
            raise ArgumentsDiffer(
                f"{self._title} was first called with another {' and '.join(changed)}."
            )

    def _has_expired(self, known: Operation) -> bool:
        ttl = self._policy.ttl
        if known.state != "done" or ttl is None or known.finished is None:
            return False
        return time.time() - known.finished >= ttl

    def _replays(self, known: Operation | None) -> bool:
        if not known or known.state != "done" or self._has_expired(known):
            return False
        self._deliver(known)
        return True

    def _deliver(self, done: Operation) -> None:
        if done.unstorable:
            raise UnstorableResult(
                f"{self._title} took effect and will not be repeated, but its result is not JSON: "
                f"{done.unstorable}. Give it one with 'resume-conform guard resolve {done.id}'."
            )
        self.result = done.result

    @property
    def _title(self) -> str:
        return f"{self._wanted.name} {canonical(self._wanted.identity):.200}"


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:500]
