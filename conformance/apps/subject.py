"""An application during one trial: which of its commands comes next, as its status asks."""

import contextlib
import sqlite3
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from resume_conform.conformance.apps.commands import Commands, require_success
from resume_conform.conformance.apps.config import Config
from resume_conform.conformance.engine.stopped import Stopped
from resume_conform.conformance.engine.trial import Trial
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.standins.provider import Provider
from resume_conform.conformance.standins.rules import fill
from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.ledger.events import Effect, Exited, Injected, RunStatus

# A run with no fault needs one answer for each of its pauses, and this allows for ten.
_CONTROL_COMMANDS = 11


def needs_an_answer(fault: Fault) -> bool:
    """Whether the fault is about the answer that leads to its effect, and not just any command."""
    return fault.action is Action.LOCK or bool(fault.racer and fault.racer.verb != "recover")


def answer_that_fires(control: History, effect: str | None) -> int | None:
    """The number of the first command, other than a start, that made the effect in the control."""
    calls = (control.calls[commit.call] for commit in control.all(Effect) if commit.step == effect)
    return next((called.call for called in calls if called.request.verb != "start"), None)


class Application:
    def __init__(
        self, trial: Trial, config: Config, cwd: Path, control: History | None = None
    ) -> None:
        self.commands = Commands(trial, config, cwd)
        self.values = self.commands.values
        self.provider = Provider(
            trial, config.effect, config.stub, self.values, self.commands.sender
        )
        self._trial, self._config, self._control = trial, config, control
        self._given: list[Call] = []
        """The commands so far, less any racer."""
        self._status: RunStatus | None = None
        """If it has been read since the last command."""
        self._has_left_the_control = False
        """The run has left the control's path, other than by a fault."""
        self._locked_for: str | None = None
        if control:
            # A process counts as blocked only once it has slept for as long as a command can take.
            spans = [end.at - control.calls[end.process].at for end in control.all(Exited)]
            trial.patience = max(1.0, *spans)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["Application"]:
        async with self.provider.serving() as address:
            self.commands.set_up(address)
            yield self

    async def calls_for(self, request: Call) -> AsyncGenerator[Call, None]:
        if self._given and self._given[-1].previous_release and not request.previous_release:
            if (status := await self._read_status()) != "waiting":
                raise Stopped("inconclusive", f"the run did not park: its status was {status}")
            self.commands.upgraded = self._has_left_the_control = True
        if request.verb != "finish":
            if self._config.command(request.verb):
                yield self._give(request)
            return
        answer, fault = Call("reject" if request.value == "reject" else "approve"), request.fault
        if not self._given:
            yield self._give(self._armed(Call("start"), fault))
        expected = len(self._control.calls) if self._control else _CONTROL_COMMANDS
        for _ in range(max(0, expected - len(self._given)) + self._config.check.rounds):
            if not (command := await self._next(answer)):
                break
            command = self._armed(command, fault)
            if not (command.fault and command.fault.action is Action.LOCK):
                yield self._give(command)
                continue
            # With its store locked, the application cannot record the answer. If it acts all the
            # same, it is killed once the effect is out, and then asks again and is rejected.
            kill = Fault(Action.KILL, Place.AFTER_EFFECT, command.fault.name, optional=True)
            with self._store_locked(command.fault):
                yield self._give(replace(command, fault=kill))
            if await self._read_status() == "waiting":
                yield self._give(answer := Call("reject"))
        else:
            await self._read_status()
        self._has_left_the_control = True

    async def prepare(self, request: Call, racing: int | None) -> Callable[[], Awaitable[int]]:
        return partial(self._send, request)

    async def wait_for(self, call: int, *, or_blocked: bool = False) -> bool:
        request, process = self._trial.calls[call]
        returned = await self.commands.wait_for(process, or_blocked=or_blocked)
        if or_blocked and request.verb == "reject" and process.status == 0:
            await self.commands.status()  # Did it take the racing rejection, or only ignore it?
        return returned

    async def complete(self, call: int) -> None:
        request, process = self._trial.calls[call]
        if self._locked_for and not process.killed:
            await self._trial.until(
                lambda: process.is_gone, f"{process.name} to return", or_blocked=process
            )
            await self.commands.kill()
        await self.wait_for(call)
        if not (self._has_left_the_control or self._trial.faults):
            # Nothing has been done to the run yet, so a failure here is a mistake in the set-up.
            require_success(request.verb, process)
        self._status = None
        if self.commands.has_background_work:
            await self._read_status()

    async def confirm(self, call: int, fault: Fault) -> None:
        """An application's store cannot be read, so no fault waits for it."""

    async def kill(self, call: int) -> None:
        await self.commands.kill()

    def expire_keys(self) -> None:
        self.provider.keys.expire()

    async def after_fault(self, request: Call) -> None:
        """The status is read when the next command is chosen."""

    async def finish(self) -> None:
        await self._trial.until_handled()

    def _give(self, request: Call) -> Call:
        self._given.append(request)
        return request

    async def _send(self, request: Call) -> int:
        call = await self.commands.call(request)
        if self._locked_for:
            self._trial.record(Injected(call, Action.LOCK, Place.STORE, self._locked_for))
        return call

    def _armed(self, command: Call, fault: Fault | None) -> Call:
        """Any command may be the one to reach the effect, so each has the fault until it lands."""
        if not fault or self._trial.faults:
            return command
        assert self._control is not None
        due = answer_that_fires(self._control, fault.name)
        if needs_an_answer(fault) and len(self._given) + 1 != due:
            return command
        return replace(command, fault=replace(fault, optional=True))

    async def _next(self, answer: Call) -> Call | None:
        """What an operator would do now, if anything."""
        is_struck = self._has_left_the_control or bool(self._trial.faults)
        # Until the fault the run is the control's over again, and asking would only take time.
        ahead = self._control.calls.get(len(self._given) + 1) if self._control else None
        if ahead and ahead.request.verb == answer.verb and not (is_struck or self._status):
            return answer
        match await self._read_status():
            case "waiting":
                return answer
            case "running":
                return Call("recover")
            # To start a run again once it has been answered would hide its loss.
            case "absent" if is_struck and all(given.verb == "start" for given in self._given):
                return Call("start")
        return None

    async def _read_status(self) -> RunStatus:
        """While work goes on in the background, it asks until the answer cannot be stale."""
        deadline = time.monotonic() + self._trial.timeout
        while not self._status:
            working = self.commands.has_background_work
            status = await self.commands.status()
            just_answered = self._given[-1].verb in ("approve", "reject")
            may_be_stale = status in ("running", "absent") or (
                status == "waiting" and just_answered
            )
            if not (working and may_be_stale):
                self._status = status
            elif time.monotonic() > deadline:
                what = f"the application's background work, with its status still {status}"
                raise Stopped("inconclusive", f"gave up waiting for {what}", timed_out=True)
        return self._status

    @contextlib.contextmanager
    def _store_locked(self, fault: Fault) -> Iterator[None]:
        path = self.commands.cwd / fill(self._config.check.sqlite, self.values)
        with contextlib.ExitStack() as stack:
            try:
                uri = f"{path.as_uri()}?mode=rw"
                db = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=1)
                stack.callback(db.close)
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                problem = f"cannot lock check.sqlite, {path}: {error}"
                raise Stopped("inconclusive", problem) from None
            self._locked_for = fault.name
            yield
            self._locked_for = None
