"""The requests that a trial makes of a framework, and the faults planned for them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Point(StrEnum):
    """Where a worker stops at a barrier."""

    BEFORE_EFFECT = "before-effect"
    AFTER_EFFECT = "after-effect"
    AFTER_WRITE = "after-write"
    """The step has changed the state and not yet returned."""
    ROUTER = "router"
    PARKED = "parked"
    STORE = "store"
    """Just before a mutation of the store."""


class Action(StrEnum):
    KILL = "kill"
    RAISE = "raise"
    """Raise there. In the store, every later mutation fails too, as on a full disk."""
    CORRUPT = "corrupt"
    """Make the step put None in the state, in place of its token."""
    HOLD = "hold"
    """Hold it there while the fault's racer makes its call."""
    STALL = "stall"
    """Hold this and every later mutation, and kill the process once it can do no more."""
    LOSE_REPLY = "lose-reply"
    EXPIRE_KEYS = "expire-keys"
    LOCK = "lock"
    """Hold the write lock of an application's SQLite file."""


@dataclass(frozen=True)
class Fault:
    """Strikes the `occurrence`th arrival that matches `point` and `name`; None matches any."""

    action: Action
    point: Point | None = None
    name: str | None = None
    occurrence: int = 1
    after_effect: str | None = None
    """Count arrivals only once this step's effect has fired."""
    once_stored: tuple[str, ...] = ()
    """Hold the step at its entry until the store shows these steps."""
    once_finished: tuple[str, ...] = ()
    """Hold it there until these steps have changed the state, stored or not."""
    racer: "Call | None" = None
    optional: bool = False
    """The run may end before the fault is reached."""


@dataclass(frozen=True)
class Call:
    verb: Literal["start", "recover", "answer", "fork", "approve", "reject"]
    """The last two are commands of an application."""
    pause: str | None = None
    value: str | int | None = None
    by_address: bool = False
    wrong_key: bool = False
    fault: Fault | None = None
    if_unfinished: bool = False
    """Leave the call out if the run has finished."""
    rewind: bool = False
    """First put the store back as it was at the last kill, and use another hash seed."""
    live: bool = False
    """Send it to the process that holds the run, if the target keeps its runs in one."""
    previous_release: bool = False

    @property
    def is_valid_answer(self) -> bool:
        return self.pause is not None and isinstance(self.value, str) and not self.wrong_key
