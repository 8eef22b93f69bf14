"""The events that join the steps of a compiled plan."""

from typing import TypeVar, cast

from workflows.events import Event, HumanResponseEvent, InputRequiredEvent

E = TypeVar("E", bound=Event)

NO_SUCH_PAUSE = "_no_such_pause"


class Passed(Event):
    """What one step hands to the next."""

    output: object = None


class Question(InputRequiredEvent):
    pause: str


class Reply(HumanResponseEvent):
    pause: str
    response: str


def subtype(base: type[E], name: str) -> type[E]:
    """An event class of its own for one edge of a plan, since events are routed by class."""
    # Stored events are looked up by import path, so the class has to be in this module.
    title = f"{base.__name__}_{name}"
    if title not in globals():
        globals()[title] = type(title, (base,), {"__module__": __name__})
    return cast(type[E], globals()[title])
