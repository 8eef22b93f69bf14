"""Where this process's workflows wait. It is only reported, and decides nothing in a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dbos import DBOS

# recv gives up after a minute by default, and then returns None as if that were the message.
PATIENCE_SECONDS = 86_400

# A recovered parent polls for its child's result, by default once a second.
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Wait:
    workflow_id: str
    pause: str
    topic: str | None
    earlier: int
    """How many messages the workflow has received before this one."""


class Waits:
    def __init__(self) -> None:
        self._current: set[Wait] = set()

    def now(self) -> list[Wait]:
        return list(self._current)

    @contextmanager
    def at(self, pause: str, topic: str | None, earlier: int) -> Iterator[None]:
        assert DBOS.workflow_id is not None
        wait = Wait(DBOS.workflow_id, pause, topic, earlier)
        self._current.add(wait)
        try:
            yield
        finally:
            self._current.discard(wait)
