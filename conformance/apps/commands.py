"""Runs an application's commands in one trial, and records how each ends."""

import contextlib
import json
import os
import re
import secrets
import shlex
import signal
import site
import sys
from functools import partial
from pathlib import Path
from typing import get_args

from resume_conform import effects
from resume_conform.conformance.apps.config import Config
from resume_conform.conformance.engine.process import Process
from resume_conform.conformance.engine.scratch import copy_folder
from resume_conform.conformance.engine.stopped import Stopped
from resume_conform.conformance.engine.supervisors import Supervisor, clean_environment
from resume_conform.conformance.engine.trial import Trial
from resume_conform.conformance.errors import SetupError
from resume_conform.conformance.standins.rules import fill
from resume_conform.ledger.calls import Call
from resume_conform.ledger.events import Exited, Polled, Reported, RunStatus

# The user's variables that find a program or its runtime. None of these holds a key.
_TO_START = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "JAVA_HOME")


class Commands:
    """In the history, a command's process has the number of its call."""

    def __init__(self, trial: Trial, config: Config, cwd: Path) -> None:
        self.values = {"id": f"t{secrets.token_hex(4)}", "dir": str(trial.folder / "dir")}
        """For the config's placeholders."""
        self.upgraded = False
        """Whether to run the next version's commands."""
        self.config, self.cwd = config, cwd
        self._trial = trial
        self._environment: dict[str, str] = {}
        self._kills = 0

    def set_up(self, standin: str) -> None:
        folder = self._trial.folder
        (folder / "dir").mkdir()
        recorder = shlex.join([sys.executable, "-IS", effects.__file__])
        (folder / "record").write_text(f'#!/bin/sh\nexec {recorder} "$@"\n')
        (folder / "record").chmod(0o700)
        self.values["standin"] = standin
        self._trial.placeholders = {value: f"{{{name}}}" for name, value in self.values.items()}
        # A client that honours proxies brings its calls to other hosts here, to be refused.
        proxies = {"http_proxy": standin, "https_proxy": standin}
        proxies["no_proxy"] = "127.0.0.1,localhost,::1"
        self._environment = {
            **{name: os.environ[name] for name in _TO_START if name in os.environ},
            **clean_environment(folder),
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "PYTHONUSERBASE": site.getuserbase(),
            "RESUME_CONFORM_STANDIN": standin,
            "RESUME_CONFORM_RECORD": str(folder / "record"),
            **fill(dict(self.config.env), self.values),
        }

    @property
    def has_background_work(self) -> bool:
        return any(process.left_work_behind for _, process in self._trial.calls.values())

    def sender(self) -> int:
        """Whose request is arriving: the newest command at work, or else the last that was."""
        calls = self._trial.calls
        at_work = [number for number, (_, process) in calls.items() if process.status is None]
        return max(at_work, default=len(calls))

    async def call(self, request: Call) -> int:
        process, words = self._new(request.verb)
        number = len(self._trial.calls) + 1
        process.on_exit = partial(self._note_exit, number, process)
        version = "the new version" if self.upgraded else "the old version"
        self._trial.record_call(request, process, number, version)
        await self._start(process, words)
        return number

    async def wait_for(self, process: Process, *, or_blocked: bool = False) -> bool:
        return await self._trial.until(
            lambda: process.status is not None,
            f"{process.name} to return",
            or_blocked=process if or_blocked else None,
        )

    async def status(self) -> RunStatus:
        process, words = self._new("status")
        await self._start(process, words)
        await self.wait_for(process)
        require_success("status", process)
        self._trial.record(polled := Polled(_parse_status(_text(process, "output"))))
        return polled.status

    async def kill(self) -> None:
        """Kill every process of the application, and keep a copy of its folder as it then is."""
        trial = self._trial
        alive = {n: process for n, (_, process) in trial.calls.items() if not process.is_gone}
        await trial.kill(trial.processes)
        for number, process in alive.items():
            if process.supervisor.killed_an_orphan and process.status != -signal.SIGKILL:
                trial.record(Exited(number, -signal.SIGKILL))
        self._kills += 1
        with contextlib.suppress(OSError):  # The application may have made a file unreadable.
            copy_folder(Path(self.values["dir"]), trial.evidence / f"store-at-kill-{self._kills}")

    def _new(self, name: str) -> tuple[Process, list[str]]:
        if not (words := self.config.command(name, upgraded=self.upgraded)):
            raise Stopped("error", f"the run is waiting, and [commands] has no {name}")
        process = self._trial.new_process(
            f"the {name} command ({shlex.join(words)})",
            f"{len(self._trial.processes) + 1}-{name}.log",
            Supervisor(self._trial.scratch, self.cwd, self._environment),
        )
        return process, fill(words, self.values)

    async def _start(self, process: Process, words: list[str]) -> None:
        try:
            await process.start({"command": words, "may_leave_work": True})
        except SetupError as error:
            raise Stopped("error", f"cannot run {words[0]}: {error}") from None

    def _note_exit(self, number: int, process: Process) -> None:
        status = process.status or 0
        if status > 0:
            detail = self._trial.tidy(_complaint(process))
            self._trial.record(Reported(number, "raised", detail=detail))
        self._trial.record(Exited(number, status))


def require_success(name: str, process: Process) -> None:
    if status := process.status:
        raise Stopped("error", f"the {name} command exited with {status}: {_complaint(process)}")


def _text(process: Process, stream: str) -> str:
    return process.printed[stream].decode(errors="replace").strip()


def _complaint(process: Process) -> str:
    """The last line that names an error, since notes and stack frames can follow it."""
    lines = (_text(process, "errors") or _text(process, "output")).split("\n")
    named = [line for line in lines[-30:] if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return (named or lines)[-1][:300]


def _parse_status(output: str) -> RunStatus:
    """All of the output, or else its last line, so that logging before it does no harm."""
    allowed = get_args(RunStatus)
    for text in (output, output.rpartition("\n")[2]):
        with contextlib.suppress(ValueError, RecursionError):
            document = json.loads(text.removeprefix("\ufeff"))
            if isinstance(document, dict) and document.get("status") in allowed:
                status: RunStatus = document["status"]
                return status
    raise Stopped(
        "error",
        f'the status command must print JSON such as {{"status": "done"}}, with one of '
        f"{', '.join(allowed)}; it printed {output[-200:]!r}",
    )
