"""One worker process: it builds a driver and carries out the controller's orders."""

import asyncio
import atexit
import contextlib
import inspect
import os
import queue
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from resume_conform.adapters.driver import (
    Closes,
    Driver,
    Flushes,
    Forks,
    Outcome,
    Setup,
    Stored,
    UnusableEnvironment,
)
from resume_conform.adapters.remedies import REMEDIES
from resume_conform.adapters.worker import mutations, network
from resume_conform.adapters.worker.bodies import ReportingBodies, as_trail
from resume_conform.adapters.worker.orders import Inspect, Leave, Perform, Prepare
from resume_conform.ledger.barrier import Channel, Order, connect
from resume_conform.ledger.calls import Place
from resume_conform.ledger.events import steps_in

T = TypeVar("T")

# The staged harness and the adapter lie under this folder, and no framework does.
_OUR_CODE = str(Path(__file__).parents[3]) + os.sep


def run(load_driver: Callable[[], Callable[[Setup], Driver]], job: dict[str, Any]) -> NoReturn:
    os.chdir(job["folder"])
    os.environ.update(job["environment"])
    tempfile.tempdir = None
    network.allowed_hosts.update(job["allowed_hosts"])
    with connect(job["socket"], log=job["process"]) as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    channel = _FaultAwareChannel(connect(job["socket"], process=job["process"]))
    _Worker(channel, load_driver).serve()
    # What a normal exit runs, less the teardown of modules, which takes longer than a trial.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


class _FaultAwareChannel(Channel):
    told_to_fail = False

    def arrive(self, point: str, name: str, **fields: Any) -> Order:
        order = super().arrive(point, name, **fields)
        self.told_to_fail |= order == "raise"
        return order


class _Worker:
    """The main thread runs the event loop, one thread listens, and each order gets its own."""

    _driver: Driver
    _store: Path

    def __init__(
        self, channel: _FaultAwareChannel, load_driver: Callable[[], Callable[[Setup], Driver]]
    ) -> None:
        self._channel = channel
        self._load_driver = load_driver
        self._loop = asyncio.new_event_loop()

    def serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        threading.Thread(target=self._listen, daemon=True).start()
        self._loop.run_forever()

    def _listen(self) -> None:
        for order in self._channel.orders():
            if isinstance(order, Prepare):
                self._loop.call_soon_threadsafe(self._obey, order)
            else:
                threading.Thread(target=self._obey, args=(order,), daemon=False).start()
        os.killpg(0, signal.SIGKILL)  # The controller is gone.

    def _obey(self, order: Prepare | Perform | Inspect | Leave) -> None:
        try:
            match order:
                case Prepare():
                    self._prepare(order)
                case Perform():
                    self._perform(order)
                case Inspect():
                    self._inspect(order)
                case Leave():
                    self._leave()
        except UnusableEnvironment as error:
            self._channel.send("broke", detail=str(error))
        except BaseException as error:
            traceback.print_exc()
            self._channel.send("broke", detail=f"The adapter failed: {_describe(error)}")

    def _prepare(self, order: Prepare) -> None:
        self._store = store = order.store
        wrapping, beside = None, None
        if order.remedy:
            # Both lie in the trial's store, so a sweep strikes at the remedy's writes too.
            store, beside = self._store / "framework", self._store / "remedy"
            store.mkdir(exist_ok=True)
            beside.mkdir(exist_ok=True)
            if wrap := REMEDIES[order.remedy].wrap:
                wrapping = partial(wrap, folder=beside, dsn=order.dsn)
        self._driver = self._load_driver()(
            Setup(
                order.variant,
                order.backend,
                order.release,
                order.plan,
                ReportingBodies(self._channel, wrapping),
                store,
                order.dsn,
                order.replica,
                order.remedy if order.driver_applies_remedy else None,
                beside,
            )
        )
        self._channel.send("ready")

    def _perform(self, order: Perform) -> None:
        if order.watch_store:
            mutations.watch(
                self._store, lambda label: self._channel.arrive(Place.STORE, label) == "go"
            )
        if order.verb == "fork" and not isinstance(self._driver, Forks):
            raise UnusableEnvironment(
                "The driver has no fork(). Add it, or declare that it lacks FORK."
            )
        verb = getattr(self._driver, order.verb)
        try:
            outcome: Outcome = self._wait(verb(order.answer) if order.answer else verb())
        except (Exception, asyncio.CancelledError) as error:
            # A slip in our own glue must never be charged to the framework, or pass as a refusal.
            if _raised_by_our_code(error) and not self._channel.told_to_fail:
                raise
            traceback.print_exc()
            self._channel.send("report", call=order.call, status="raised", detail=_describe(error))
            return
        self._channel.send(
            "report",
            call=order.call,
            status=outcome.status,
            trail=None if outcome.trail is None else as_trail(outcome.trail),
            pauses={pause.name: pause.address for pause in outcome.pauses},
            detail=outcome.detail,
        )

    def _inspect(self, order: Inspect) -> None:
        flushed = False
        if order.until_finished is not None and isinstance(self._driver, Flushes):
            self._wait(self._driver.flush())
            flushed = True
        while True:
            stored: Stored = self._wait(self._driver.inspect())
            trail = as_trail(stored.trail)
            finished = steps_in(tuple(trail)) if stored.finished is None else list(stored.finished)
            if flushed or set(finished).issuperset(order.until_finished or ()):
                break
            os.sched_yield()
        self._channel.send(
            "stored", exists=stored.exists, trail=trail, finished=finished, damage=stored.damage
        )

    def _leave(self) -> None:
        if isinstance(self._driver, Closes):
            # The call has been reported. A store that was made to fail may fail here once more.
            with contextlib.suppress(*([Exception] if self._channel.told_to_fail else [])):
                self._wait(self._driver.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _wait(self, result: T | Awaitable[T]) -> T:
        if not inspect.isawaitable(result):
            return result

        # Handed over by us: asyncio would rebuild a TimeoutError, and drop where it came from.
        done: queue.SimpleQueue[asyncio.Future[T]] = queue.SimpleQueue()
        tasks: list[asyncio.Future[T]] = []  # The loop holds a task only weakly.

        def schedule() -> None:
            tasks.append(asyncio.ensure_future(result))
            tasks[0].add_done_callback(done.put)

        self._loop.call_soon_threadsafe(schedule)
        return done.get().result()


def _raised_by_our_code(error: BaseException) -> bool:
    """Whether the innermost frame outside the standard library is ours or the adapter's."""
    if isinstance(error, BaseExceptionGroup):
        return any(_raised_by_our_code(inner) for inner in error.exceptions)
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in sys.stdlib_module_names and module != mutations.__name__:
            under_test = module.startswith("resume_conform.guard.")
            return frame.f_code.co_filename.startswith(_OUR_CODE) and not under_test
    return True


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:2000]
