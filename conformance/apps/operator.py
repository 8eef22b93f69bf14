"""Plays a scenario: drives the application as an operator would, and places the fault."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass

from resume_conform.conformance.apps.application import Application
from resume_conform.conformance.apps.commands import Running
from resume_conform.conformance.apps.config import fill
from resume_conform.conformance.engine.trial import Stopped
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.standins.provider import Decision
from resume_conform.ledger.calls import Action, Place
from resume_conform.ledger.events import Effect, Exited, Injected, LetGo, RunStatus
from resume_conform.scenarios.application import Answer, AppScenario, Command

# A run with no fault needs one answer for each of its pauses.
_CONTROL_ROUNDS = 10


@dataclass(frozen=True)
class Precedent:
    """How the control went."""

    commands: tuple[str, ...]
    answer_that_fires: dict[str, int]
    """For each effect that follows an answer, the number of the first command to fire it so."""
    patience: float
    """How long the application may sleep before it counts as blocked, and not as merely slow."""

    @classmethod
    def of(cls, control: History) -> "Precedent":
        commands = tuple(called.request.verb for called in control.calls.values())
        answers = [n for n, called in control.calls.items() if called.request.verb != "start"]
        fired = {e.step: e.call for e in reversed(control.all(Effect)) if e.call in answers}
        spans = [end.at - control.calls[end.process].at for end in control.all(Exited)]
        return cls(commands, fired, max(1.0, *spans))


class Operator:
    def __init__(
        self,
        application: Application,
        scenario: AppScenario,
        answer: Answer,
        effect: str | None = None,
        precedent: Precedent | None = None,
    ) -> None:
        self._app = application
        self._scenario = scenario
        self._answer = answer
        self._effect = effect
        self._precedent = precedent
        self._given: list[Command] = []
        self._struck = False
        self._striking = False
        self._racer: Running | None = None
        application.at_barrier = self._at_barrier

    async def play(self) -> None:
        await self._give("start")
        if self._scenario.upgrades:
            if (status := await self._status()) != "waiting":
                raise Stopped("inconclusive", f"the run did not park: its status was {status}")
            self._app.upgraded = True
            await self._give(self._answer)
        await self._see_it_through()
        for command in filter(self._app.config.command, self._scenario.afterwards):
            self._struck = True
            await self._give(command)
            if self._app.has_background_work:
                await self._status()
        if self._scenario.afterwards:
            await self._see_it_through()

    async def _see_it_through(self) -> None:
        expected = len(self._precedent.commands) - 1 if self._precedent else _CONTROL_ROUNDS
        rounds = max(0, expected + 1 - len(self._given)) + self._app.config.check.rounds
        for _ in range(rounds):
            if not (command := self._foreseen() or self._for(await self._status())):
                return
            await self._give(command)
        await self._status()

    def _foreseen(self) -> Command | None:
        """Until the fault, the run is the control's over again, and asking would only take time."""
        ahead = self._precedent.commands[len(self._given) :] if self._precedent else ()
        undisturbed = not (self._struck or self._app.upgraded or self._app.has_background_work)
        return self._answer if undisturbed and ahead[:1] == (self._answer,) else None

    def _for(self, status: RunStatus) -> Command | None:
        if (
            status == "absent"
        ):  # To start a run again once it has been answered would hide its loss.
            return "start" if set(self._given) == {"start"} and self._struck else None
        if status == "waiting":
            return self._answer
        return "recover" if status == "running" else None

    async def _status(self) -> RunStatus:
        deadline = time.monotonic() + self._app.config.check.timeout
        while True:
            await self._app.until(lambda: not self._striking, "the fault to end")
            working, struck = self._app.has_background_work, self._struck
            try:
                status = await self._app.status()
            except Stopped:
                if struck == self._struck:
                    raise
            # A fault that struck background work meanwhile may have killed this very command.
            if struck != self._struck:
                continue
            if not working or not self._may_be_stale(status):
                return status
            if time.monotonic() > deadline:
                what = f"the application's background work, with its status still {status}"
                raise Stopped("inconclusive", f"gave up waiting for {what}", timed_out=True)

    def _may_be_stale(self, status: RunStatus) -> bool:
        just_answered = self._given[-1] in ("approve", "reject")
        return status in ("running", "absent") or (status == "waiting" and just_answered)

    async def _give(self, name: Command) -> None:
        app, precedent = self._app, self._precedent
        self._given.append(name)
        if precedent and Action.LOCK in self._scenario.faults and self._is_due(len(self._given)):
            await self._give_while_locked(name, precedent.patience)
            if await self._status() == "waiting":
                self._answer = "reject"
                await self._give("reject")
            return
        await app.wait_for(command := app.begin(name))
        await app.until(lambda: not self._striking, "the fault to end")
        if self._racer:
            await app.wait_for(self._racer)
        # With no fault yet, a failing command is the set-up's doing and no finding.
        if command.status and not (self._struck or (app.upgraded and precedent)):
            problem = f"the {name} command exited with {command.status}: {command.complaint}"
            raise Stopped("error", problem)

    async def _give_while_locked(self, name: Command, patience: float) -> None:
        app = self._app
        with self._store_locked():
            command = app.begin(name)
            call = app.call
            app.record(Injected(call, Action.LOCK, Place.STORE, self._effect or ""))
            returned = await app.wait_for(command, or_blocked=patience)
            if returned and app.has_background_work:
                await app.until(
                    lambda: self._struck or command.gone, "the effect", (command, patience)
                )
            await app.until(lambda: not self._striking, "the fault to end")
            if not self._struck:
                self._struck = True
                await app.kill()

    @contextlib.contextmanager
    def _store_locked(self) -> Iterator[None]:
        path = self._app.cwd / fill(self._app.config.check.sqlite, self._app.values)
        with contextlib.ExitStack() as stack:
            try:
                db = sqlite3.connect(
                    f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, timeout=1
                )
                stack.callback(db.close)
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                raise Stopped(
                    "inconclusive", f"cannot lock check.sqlite, {path}: {error}"
                ) from None
            yield

    def _is_due(self, call: int) -> bool:
        assert self._precedent is not None
        return not self._struck and call == self._precedent.answer_that_fires.get(
            self._effect or ""
        )

    async def _at_barrier(self, effect: str, point: Place, call: int) -> Decision:
        scenario = self._scenario
        if self._struck or not scenario.faults or (effect, point) != (self._effect, scenario.at):
            return "go"
        after_answer = scenario.racer in ("approve", "reject") or Action.LOCK in scenario.faults
        if after_answer and not self._is_due(call):
            return "go"
        self._struck = self._striking = True
        try:
            return await self._strike(effect, point, call)
        finally:
            self._striking = False

    async def _strike(self, effect: str, point: Place, call: int) -> Decision:
        app = self._app
        for fault in self._scenario.faults:
            action = Action.KILL if fault is Action.LOCK else fault
            app.record(Injected(call, action, point, effect))
            match action:
                case Action.KILL:
                    await app.kill()
                case Action.EXPIRE_KEYS:
                    app.standin.keys.expire()
                case Action.RAISE:
                    return "fail"
                case Action.HOLD:
                    await self._race(call)
                    return "go"
        return "hang-up"

    async def _race(self, held: int) -> None:
        app, name = self._app, self._scenario.racer
        assert name is not None
        assert self._precedent is not None
        self._racer = racer = app.begin(name)
        returned = await app.wait_for(racer, or_blocked=self._precedent.patience)
        if name == "reject" and racer.status == 0:
            await app.status()  # Did it take the rejection, or only ignore it?
        app.record(LetGo(held, racer_waited=not returned))
