"""Lets a protocol be written once, for plain and for asyncio callers.

A protocol is a generator of blocking code. It yields a number to have the caller sleep that long,
and a `Step` to have the caller run the application's code. An asyncio caller advances it on a
thread, and does those two things on its own loop.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass
class Step(Generic[T]):
    """The caller does the `work` inside `with step:`, which hands an exception to the protocol.

    A cancellation or an interrupt is not handed over. It closes the protocol, as a crash would.
    """

    work: T
    value: Any = None
    error: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.error = error if isinstance(error, Exception) else None
        return self.error is not None


Protocol = Generator[Step[T] | float, None, None]


def patience() -> Iterator[float]:
    """Sleeps between two tries for a claim: each a tenth of the wait so far, within bounds."""
    began = time.monotonic()
    while True:
        yield min(max((time.monotonic() - began) / 10, 0.001), 0.25)


@contextlib.contextmanager
def blocking(protocol: Protocol[T]) -> Iterator[Iterator[Step[T]]]:
    def steps() -> Iterator[Step[T]]:
        for step in protocol:
            if isinstance(step, Step):
                yield step
            else:
                time.sleep(step)

    with contextlib.closing(protocol):
        yield steps()


@contextlib.asynccontextmanager
async def awaiting(protocol: Protocol[T]) -> AsyncGenerator[AsyncGenerator[Step[T]]]:
    ended = False

    async def steps() -> AsyncGenerator[Step[T]]:
        nonlocal ended
        while (step := await off_loop(lambda: next(protocol, None))) is not None:
            if isinstance(step, Step):
                yield step
            else:
                await asyncio.sleep(step)
        ended = True

    try:
        async with contextlib.aclosing(steps()) as stream:
            yield stream
    finally:
        if not ended:
            await off_loop(protocol.close)


async def off_loop(work: Callable[[], T]) -> T:
    """A cancellation waits for the thread, which may be taking a claim that must be given back."""
    # A future and no task, because a loop that shuts down cancels every task.
    future = asyncio.get_running_loop().run_in_executor(None, work)
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        future.exception()  # Seen, or asyncio would print it.
        raise cancelled
    return future.result()
