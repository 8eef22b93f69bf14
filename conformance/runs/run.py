"""A whole run, from what the user asked for to a folder of results."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar

from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.recording import Recording
from resume_conform.conformance.results.records import Result, Results
from resume_conform.conformance.runs.session import Request, Session

T = TypeVar("T")


class Progress(Protocol):
    def say(self, news: str) -> None: ...

    def advance(self, done: int, total: int, target: str) -> None: ...


class Measuring(Protocol[T]):
    """A run or a check. A case has a `target_id`, and `rows` that name its results."""

    cases: list[T]
    jobs: int
    recording: Recording

    def begun(self) -> contextlib.AbstractAsyncContextManager[None]: ...

    async def measure(self, case: T, *, look_ahead: bool = False) -> list[Result]: ...


def interruptible(work: Coroutine[Any, Any, T]) -> T:
    """Run it, cancelling it at the first signal. Later ones cannot cut its clean-up short."""

    async def guarded() -> T:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def run(request: Request, progress: Progress) -> tuple[RunFolder, Results]:
    """Interrupted once cases have begun, it returns what was finished, with `complete` false."""
    return interruptible(_run(request, progress))


def run_whole(request: Request, progress: Progress) -> tuple[RunFolder, Results]:
    """As `run`, for callers to whom part of a run is of no use."""
    folder, results = run(request, progress)
    if not results.complete:
        raise KeyboardInterrupt
    return folder, results


async def _run(request: Request, progress: Progress) -> tuple[RunFolder, Results]:
    async with Session.opened(request, progress.say) as session:
        return await measure_all(session, progress)


async def measure_all(session: Measuring[Any], progress: Progress) -> tuple[RunFolder, Results]:
    queue = iter(session.cases)

    async def work() -> None:
        for case in queue:
            await session.measure(case, look_ahead=True)
            progress.advance(len(session.recording.finished), len(session.cases), case.target_id)

    async with session.begun():
        progress.advance(0, len(session.cases), session.cases[0].target_id)
        with contextlib.suppress(asyncio.CancelledError):
            try:
                # Cases outnumber the slots for trials, because several may wait for one control.
                async with asyncio.TaskGroup() as group:
                    for _ in range(3 * session.jobs):
                        group.create_task(work())
            except ExceptionGroup as errors:
                raise _first(errors) from None
    return session.recording.folder, session.recording.saved


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
