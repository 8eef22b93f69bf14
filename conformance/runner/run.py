"""A whole run, from what the user asked for to a folder of results."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar

from resume_conform.conformance.folder import RunFolder
from resume_conform.conformance.results import Results
from resume_conform.conformance.runner import selection
from resume_conform.conformance.runner.session import Request, Session

T = TypeVar("T")


class Progress(Protocol):
    def say(self, news: str) -> None: ...

    def advance(self, done: int, total: int, target: str) -> None: ...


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
    async with Session.opened(request, progress.say) as session, session.begun():
        queue = iter(session.cases)

        async def work() -> None:
            for case in queue:
                progress.advance(*session.progress, case.target.name.target_id)
                await session.measure(case, look_ahead=True)

        with contextlib.suppress(asyncio.CancelledError):
            try:
                # Cases outnumber the slots for trials, because several may wait for one control.
                async with asyncio.TaskGroup() as group:
                    for _ in range(3 * session.jobs):
                        group.create_task(work())
            except ExceptionGroup as errors:
                raise _first(errors) from None
            if session.points_seen:
                selection.matching("point", request.points, sorted(session.points_seen))
    return session.folder, session.results()


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
