"""The worker's end of the Unix socket in a trial's folder, which carries all its barriers.

Messages go to the controller as lines of JSON, which it validates. Orders come back pickled: both
ends run the same code, and only the controller is trusted.
"""

import itertools
import json
import pickle
import queue
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Known:
    """What the ledger, as a provider, holds under an idempotency key."""

    token: str | None


Order = Literal["go", "raise", "corrupt"] | Known


@dataclass(frozen=True)
class Release:
    """The reply to an arrival. By the time it is sent, the arrival is in the ledger."""

    barrier: int
    order: Order


def connect(path: str, **greeting: int) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    connection.sendall(json.dumps(greeting).encode() + b"\n")
    return connection


class Channel:
    """Any thread may send and arrive. One thread must keep reading `orders`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Order]] = {}

    def send(self, type: str, **fields: Any) -> None:
        line = json.dumps({"type": type, **fields}, default=repr).encode() + b"\n"
        with self._sending:
            self._connection.sendall(line)

    def arrive(self, point: str, name: str, **fields: Any) -> Order:
        """Block until the controller lets this thread go on, if it ever does."""
        return self._ask("arrival", place=point, name=name, **fields)

    def look_up(self, step: str, key: str) -> str | None:
        known = self._ask("lookup", step=step, key=key)
        assert isinstance(known, Known)
        return known.token

    def _ask(self, type: str, **fields: Any) -> Order:
        barrier = next(self._numbers)
        reply = self._waiting[barrier] = queue.SimpleQueue()
        self.send(type, barrier=barrier, **fields)
        return reply.get()

    def orders(self) -> Iterator[Any]:
        """Yield every order but the releases, until the controller goes away."""
        while True:
            try:
                order = pickle.load(self._incoming)
            except (EOFError, OSError, pickle.UnpicklingError):
                return
            if isinstance(order, Release):
                self._waiting.pop(order.barrier).put(order.order)
            else:
                yield order
