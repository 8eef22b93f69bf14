"""The application during one trial: its commands, its stand-in, and the record of both."""

import asyncio
import contextlib
import json
import secrets
import shlex
import shutil
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

from resume_conform.conformance.apps.commands import Running, base_environment
from resume_conform.conformance.apps.config import Config, fill
from resume_conform.conformance.engine.trial import MAX_EVENTS, Stopped
from resume_conform.conformance.standins.incoming import Incoming
from resume_conform.conformance.standins.keys import Reply
from resume_conform.conformance.standins.provider import Decision, StandIn
from resume_conform.ledger import events
from resume_conform.ledger.calls import Call, Place
from resume_conform.scenarios.application import Command

_LOOK_SECONDS = 0.05

Barrier = Callable[[str, Place, int], Awaitable[Decision]]


async def _no_fault(effect: str, point: Place, call: int) -> Decision:
    return "go"


class Application:
    """A command's number is that of its call and of its process too."""

    def __init__(
        self,
        config: Config,
        cwd: Path,
        folder: Path,
        evidence: Path,
        write: Callable[[events.Event], None],
    ) -> None:
        self.config = config
        self.cwd = cwd
        self.history: list[events.Event] = []
        self.upgraded = False
        self.at_barrier: Barrier = _no_fault
        self.changed = asyncio.Event()
        self.values = {"id": f"t{secrets.token_hex(4)}", "dir": str(folder / "dir")}
        self.standin = StandIn(config, self.values, self)
        self._folder = folder
        self._evidence = evidence
        self._write = write
        self._calls: list[Running] = []
        self._started: list[tuple[str, Running]] = []
        self._ended: set[int] = set()
        self._problem: Stopped | None = None
        self._kills = 0
        self._began = time.monotonic()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """However the block ends, no process is left and the scratch folder is gone."""
        Path(self.values["dir"]).mkdir(parents=True)
        async with self.standin.serving() as address:
            self.values["standin"] = address
            named = fill(dict(self.config.env), self.values)
            self._environment = base_environment(self._folder, address) | named
            try:
                yield
                self._raise_any_problem()
            finally:
                await self._end_all()
                self._keep_logs()
                shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def call(self) -> int:
        at_work = [n for n, command in enumerate(self._calls, 1) if command.status is None]
        return at_work[-1] if at_work else len(self._calls)

    @property
    def has_background_work(self) -> bool:
        return any(command.left_work_behind for command in self._calls)

    def record(self, event: events.Event) -> None:
        if self.history and isinstance(self.history[-1], events.Ended):
            return  # A request that was still in hand when the trial gave up.
        if len(self.history) == MAX_EVENTS:
            self.broke(f"the application made over {MAX_EVENTS // 2} requests")
        event = replace(event, at=round(time.monotonic() - self._began, 5))
        self._write(event)
        self.history.append(event)

    async def barrier(self, effect: str, point: Place, call: int) -> Decision:
        try:
            return await self.at_barrier(effect, point, call)
        except Stopped as stopped:
            self._problem = self._problem or stopped
            return "hang-up"
        finally:
            self.changed.set()

    def unmatched(self, request: Incoming) -> Reply:
        route = f"{request.method} {request.path}"
        problem = f"no [[stub]] or [[effect]] matches the request {route}"
        if request.method == "CONNECT":
            problem = (
                f"the application tried to reach {request.path}, which was refused. Place it at "
                f'{{standin}}, or if it can do without, add a [[stub]] with match = "{route}"'
            )
        elif request.method == "RECORD":
            problem = f"{request.path!r} was recorded, and is no [[effect]] without a match"
        self.broke(problem)
        return Reply.error(404, "invalid_request_error", "No rule of the check matches.")

    def broke(self, problem: str) -> None:
        self._problem = self._problem or Stopped("error", problem)
        self.changed.set()

    def begin(self, name: Command) -> Running:
        self._calls.append(command := self._start(name))
        number, version = (
            len(self._calls),
            "the new version" if self.upgraded else "the old version",
        )
        self.record(events.Called(number, number, Call(name), release=version))
        return command

    async def wait_for(self, command: Running, *, or_blocked: float | None = None) -> bool:
        """False if all its processes slept for `or_blocked` seconds before it could return."""
        name = next(name for name, started in self._started if started is command)
        words = shlex.join(self.config.command(name, upgraded=self.upgraded) or [])
        what = f"the {name} command ({words}) to return"
        blocked = (command, or_blocked) if or_blocked else None
        returned = await self.until(lambda: command.status is not None, what, blocked)
        self._note_ends()
        return returned

    async def status(self) -> events.RunStatus:
        await self.wait_for(command := self._start("status"))
        if command.status:
            problem = f"the status command exited with {command.status}: {command.complaint}"
            raise Stopped("error", problem)
        status = _parse_status(command.output)
        self.record(events.Polled(status))
        return status

    async def kill(self) -> None:
        """Every process of the application, with the trial's folder saved as it then is."""
        await self._end_all()
        self._note_ends()
        for number, command in enumerate(self._calls, 1):
            if command.killed and command.status != -signal.SIGKILL:  # What it had left at work.
                self.record(events.Exited(number, -signal.SIGKILL))
            command.killed = False
        self._kills += 1
        with contextlib.suppress(shutil.Error):  # Sockets and pipes cannot be copied.
            copy = self._evidence / f"store-at-kill-{self._kills}"
            shutil.copytree(self.values["dir"], copy, symlinks=True)

    async def until(
        self,
        condition: Callable[[], object],
        what: str,
        blocked: tuple[Running, float] | None = None,
    ) -> bool:
        looks, timeout = 0, self.config.check.timeout
        try:
            async with asyncio.timeout(timeout):
                while self._raise_any_problem() or not condition():
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_LOOK_SECONDS if blocked else None):
                            await self._next_change()
                    if blocked:
                        looks = looks + 1 if blocked[0].is_asleep() else 0
                        if looks * _LOOK_SECONDS >= blocked[1]:
                            return False
        except TimeoutError:
            raise Stopped(
                "inconclusive", f"waited {timeout:g} s for {what}", timed_out=True
            ) from None
        return True

    async def _next_change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    def _start(self, name: str) -> Running:
        if not (words := self.config.command(name, upgraded=self.upgraded)):
            raise Stopped("error", f"the run is waiting, and [commands] has no {name}")
        command = Running(fill(words, self.values), self.cwd, self._environment, self.changed)
        self._started.append((name, command))
        return command

    def _note_ends(self) -> None:
        for number, command in enumerate(self._calls, 1):
            if command.status is not None and number not in self._ended:
                self._ended.add(number)
                if command.status > 0:
                    self.record(
                        events.Reported(number, "raised", detail=self.tidy(command.complaint))
                    )
                self.record(events.Exited(number, command.status))

    def tidy(self, text: str) -> str:
        """With placeholders for what differs in every trial, so that like outcomes read alike."""
        for name, value in self.values.items():
            text = text.replace(value, f"{{{name}}}")
        return text

    def _raise_any_problem(self) -> bool:
        problems = [self._problem, *(command.problem for _, command in self._started)]
        if problem := next(filter(None, problems), None):
            raise problem
        return False

    async def _end_all(self) -> None:
        for _, command in self._started:
            command.kill()
        while not all(command.gone for _, command in self._started):
            await self._next_change()

    def _keep_logs(self) -> None:
        for number, (name, command) in enumerate(self._started, 1):
            if log := command.output + command.errors:
                self._evidence.mkdir(parents=True, exist_ok=True)
                (self._evidence / f"{number}-{name}.log").write_text(log, encoding="utf-8")


def _parse_status(output: str) -> events.RunStatus:
    """All of the output, or else its last line, so that logging before it does no harm."""
    allowed = get_args(events.RunStatus)
    for text in (output, output.strip().rpartition("\n")[2]):
        with contextlib.suppress(ValueError, RecursionError):
            document = json.loads(text.removeprefix("\ufeff"))
            if isinstance(document, dict) and document.get("status") in allowed:
                status: events.RunStatus = document["status"]
                return status
    raise Stopped(
        "error",
        f'the status command must print JSON such as {{"status": "done"}}, with one of '
        f"{', '.join(allowed)}; it printed {output.strip()[-200:]!r}",
    )
