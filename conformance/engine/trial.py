"""One trial's processes and store, and the record of what they do.

Nothing happens in the background: messages are recorded, and barriers released, only inside
`until`. So the order in the ledger is the order in which things were allowed to happen.
"""

import asyncio
import contextlib
import pickle
import shutil
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from resume_conform.adapters.driver import Answer, Pause
from resume_conform.adapters.plan import Plan
from resume_conform.adapters.worker.orders import Inspect, Leave, Perform, Prepare
from resume_conform.conformance.frameworks import workers
from resume_conform.conformance.frameworks.launcher import (
    STARTUP_SECONDS,
    Launcher,
    scratch_variables,
)
from resume_conform.conformance.frameworks.stores import FolderStore
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.frameworks.workers import Switchboard, Worker
from resume_conform.ledger import events
from resume_conform.ledger.barrier import Known, Order, Release
from resume_conform.ledger.calls import Call, Place

# The longest real history has about 300 events. Past this, the workflow is running away.
MAX_EVENTS = 5000

# A process counts as blocked once all its threads were asleep at 20 looks in a row, 25 ms apart.
_LOOKS, _LOOK_SECONDS = 20, 0.025


class Stopped(Exception):
    """The trial cannot go on."""

    def __init__(self, trouble: events.Trouble, detail: str, *, timed_out: bool = False) -> None:
        self.ended = events.Ended(trouble, detail, timed_out)


@dataclass(frozen=True)
class Waiting:
    """A thread that stands at a barrier."""

    worker: Worker
    call: int
    barrier: int
    place: Place
    name: str


class Trial:
    def __init__(
        self,
        target: Target,
        plan: Plan,
        folder: Path,
        store: FolderStore,
        evidence: Path,
        timeout: float,
        write: Callable[[events.Event], None],
    ) -> None:
        self.target = target
        self.store = store
        self.evidence = evidence
        self.history: list[events.Event] = []
        self.reports: dict[int, events.Reported] = {}
        self.pauses: dict[str, Pause] = {}
        self.keys: dict[str, str] = {}
        """The ledger's memory as a provider: the token committed under each idempotency key."""
        self.held: list[Waiting] = []
        self.holds: Callable[[Waiting], bool] = lambda _: False
        """Asked at each arrival. What it does not hold is released at once."""
        self._plan = plan
        self._folder = folder
        self.timeout = timeout
        self._write = write
        self._switchboard = Switchboard(folder / "barrier", evidence, store.secrets)
        self._job: dict[str, Any] = {}
        self._calls = 0
        self._began = time.monotonic()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """However the block ends, no worker is left and the scratch folder is gone."""
        self._folder.mkdir(parents=True)
        try:
            self._job = {
                "folder": str(self._folder),
                "environment": scratch_variables(self.target.adapter, self._folder),
                "plan": pickle.dumps(self._plan, protocol=5).hex(),
                "allowed_hosts": self.store.hosts,
            }
            await self.store.create()
            await self._switchboard.open()
            yield
        finally:
            await self._switchboard.close()
            await self.store.remove()
            shutil.rmtree(self._folder, ignore_errors=True)

    def record(self, event: events.Event) -> None:
        event = replace(event, at=round(time.monotonic() - self._began, 5))
        self._write(event)
        self.history.append(event)

    async def launch(self, launcher: Launcher, release: str) -> Worker:
        target, store = self.target, self.store
        alive = {w.first_order.replica for w in self._switchboard.workers if not w.gone}
        prepare = Prepare(
            target.variant.name,
            target.backend.name,
            release,
            self._plan,
            store.folder,
            store.dsn,
            min(set(range(len(alive) + 1)) - alive),
            target.remedy,
            target.remedy in target.backend.remedies,
        )
        worker = await self._switchboard.spawn(launcher, self._job, prepare)
        patience = max(self.timeout, STARTUP_SECONDS)
        await self.until(lambda: worker.ready, "a process to start", timeout=patience)
        await asyncio.shield(worker.child.pid)
        return worker

    def call(self, worker: Worker, request: Call, *, watch_store: bool = False) -> int:
        self._calls += 1
        worker.calls.append(self._calls)
        pid, seed = worker.child.pid.result(), worker.launcher.hash_seed
        self.record(events.Called(self._calls, worker.number, request, pid, worker.release, seed))
        answer = None
        if request.pause:
            delivery = f"{request.pause}={request.value}" + "-wrong-key" * request.wrong_key
            pause = self.pauses[request.pause]
            answer = Answer(pause, request.value, delivery, request.by_address, request.wrong_key)
        worker.send(Perform(self._calls, request.verb, answer, watch_store))
        return self._calls

    async def inspect(
        self, worker: Worker, until_finished: tuple[str, ...] | None = None
    ) -> events.Inspected:
        since = len(self.history)

        def looks() -> list[events.Inspected]:
            return [event for event in self.history[since:] if isinstance(event, events.Inspected)]

        worker.send(Inspect(until_finished))
        what = (
            f"the store to show {', '.join(until_finished)}" if until_finished else "a store read"
        )
        await self.until(lambda: bool(looks()), what)
        return looks()[0]

    def release(self, waiting: Waiting, order: Order = "go") -> None:
        if waiting in self.held:
            self.held.remove(waiting)
        waiting.worker.send(Release(waiting.barrier, order))

    async def kill(self, worker: Worker) -> None:
        self.holds = lambda waiting: waiting.worker is worker
        worker.kill()
        await self.until(lambda: worker.gone, "a killed process to die")
        self.held.clear()

    def ask_to_leave(self, worker: Worker) -> None:
        if not worker.leaving:
            worker.leaving = True
            worker.send(Leave())

    async def dismiss(self, worker: Worker) -> None:
        self.ask_to_leave(worker)
        await self.until(lambda: worker.gone, "a process to exit")

    async def until(
        self,
        condition: Callable[[], object],
        what: str,
        *,
        or_blocked: Worker | None = None,
        timeout: float | None = None,
    ) -> bool:
        """Record and release until the condition holds. False if `or_blocked` stood still first."""
        inbox, still, timeout = self._switchboard.inbox, 0, timeout or self.timeout
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    try:
                        async with asyncio.timeout(_LOOK_SECONDS if or_blocked else None):
                            worker, message = await inbox.get()
                    except TimeoutError:
                        asleep = or_blocked and workers.is_asleep(or_blocked.child.pid.result())
                        still = still + 1 if asleep else 0
                        if still == _LOOKS:
                            return False
                    else:
                        still = 0
                        self._receive(worker, message)
        except TimeoutError:
            detail = f"waited {timeout:g} s for {what}"
            raise Stopped("inconclusive", detail, timed_out=True) from None
        return True

    def _receive(self, worker: Worker, message: workers.Message) -> None:
        if len(self.history) > MAX_EVENTS:
            raise Stopped("inconclusive", f"the run passed {MAX_EVENTS} events", timed_out=True)
        match message:
            case workers.Ready():
                worker.ready = True
            case workers.Arrival():
                self._arrive(worker, message)
            case workers.Lookup(step=step, key=key):
                self._serve_key(worker, message.barrier, step, key)
            case workers.Spare(step=step, token=token):
                self.record(events.Spared(self._call_of(worker, step), step, token))
            case workers.Report(call=call, status=status, trail=trail, pauses=pauses):
                for name, address in pauses.items():
                    self.pauses.setdefault(name, Pause(name, address))
                report = events.Reported(
                    call, status, trail, tuple(pauses), self._tidy(message.detail)
                )
                self.reports[call] = report
                self.record(report)
            case workers.StoreContents(exists=exists, trail=trail, finished=finished):
                damage = message.damage and self._tidy(message.damage)
                self.record(events.Inspected(exists, trail, finished, damage, self.store.files()))
            case workers.Broke():
                raise Stopped("error", self._tidy(message.detail))
            case workers.Gone(status):
                worker.gone = True
                if worker.calls or not worker.leaving:
                    self.record(events.Exited(worker.number, status))
                if not worker.leaving:
                    how = f"of signal {-status}" if status < 0 else f"with status {status}"
                    raise Stopped("error", f"Process {worker.number} died {how}, not by our doing.")

    def _call_of(self, worker: Worker, step: str) -> int:
        if not worker.calls:
            raise Stopped("error", f"The adapter ran {step} outside any call.")
        return next((n for n in reversed(worker.calls) if n not in self.reports), worker.calls[-1])

    def _serve_key(self, worker: Worker, barrier: int, step: str, key: str) -> None:
        self.record(events.LookedUp(self._call_of(worker, step), step, key in self.keys))
        worker.send(Release(barrier, Known(self.keys.get(key))))

    def _arrive(self, worker: Worker, arrival: workers.Arrival) -> None:
        call, key = self._call_of(worker, arrival.name), arrival.key
        if key and key in self.keys:
            self._serve_key(worker, arrival.barrier, arrival.name, key)
            return
        if arrival.place is Place.AFTER_EFFECT:
            given = (arrival.saw, arrival.answers, arrival.output)
            self.record(events.Effect(call, arrival.name, arrival.token, *given, key=key))
            if key:
                self.keys[key] = arrival.token
        else:
            self.record(events.Reached(call, arrival.place, arrival.name))
        waiting = Waiting(worker, call, arrival.barrier, arrival.place, arrival.name)
        if self.holds(waiting):
            self.held.append(waiting)
        else:
            fails = worker.store_fails and waiting.place is Place.STORE
            self.release(waiting, "raise" if fails else "go")

    def _tidy(self, text: str) -> str:
        """Without secrets, and without the scratch path, which differs in every trial."""
        for secret in self.store.secrets:
            text = text.replace(secret, "***")
        return text.replace(f"{self._folder}/", "")
