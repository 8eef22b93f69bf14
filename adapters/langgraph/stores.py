"""What a driver needs of a backend, and the one backend that needs no further package."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from typing import Any, Protocol

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from resume_conform.adapters.driver import Setup, Stored
from resume_conform.adapters.langgraph.checkpoints import read_thread

Saver = BaseCheckpointSaver[Any]


class Store(Protocol):
    def open(self) -> AbstractContextManager[Saver]: ...

    def aopen(self) -> AbstractAsyncContextManager[Saver]: ...

    def read(self) -> Stored:
        """Read without waiting for the run's own saver, which may be held in mid-write."""


class MemoryStore:
    def __init__(self, setup: Setup) -> None:
        self._saver = InMemorySaver()

    def open(self) -> AbstractContextManager[Saver]:
        return nullcontext(self._saver)

    def aopen(self) -> AbstractAsyncContextManager[Saver]:
        return nullcontext(self._saver)

    def read(self) -> Stored:
        return read_thread(self._saver)
