"""One of the application's commands while it runs, and the environment that it gets."""

import asyncio
import contextlib
import json
import os
import re
import shlex
import site
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from resume_conform import effects
from resume_conform.conformance.apps import keeper
from resume_conform.conformance.engine.trial import Stopped
from resume_conform.conformance.frameworks.launcher import NATIVE_VARIABLES
from resume_conform.conformance.frameworks.workers import (
    LOG_BYTES_ALLOWED,
    LOG_BYTES_KEPT,
    is_asleep,
)

# What finds a program or its runtime. None of these holds a key.
_TO_START = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "JAVA_HOME")


def base_environment(folder: Path, standin: str) -> dict[str, str]:
    """Creates a home, a temporary folder and the recording script in `folder`."""
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    recorder = folder / "record"
    recorder.write_text(
        f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", effects.__file__])} "$@"\n'
    )
    recorder.chmod(0o700)
    # A client that honours proxies brings its calls to other hosts here, where they are refused.
    proxies = {"http_proxy": standin, "https_proxy": standin, "no_proxy": "127.0.0.1,localhost,::1"}
    return {
        **{name: os.environ[name] for name in _TO_START + NATIVE_VARIABLES if name in os.environ},
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "PYTHONUSERBASE": site.getuserbase(),
        "RESUME_CONFORM_STANDIN": standin,
        "RESUME_CONFORM_RECORD": str(recorder),
    }


class Running:
    """`changed` is set whenever one of the public attributes has."""

    def __init__(
        self, words: list[str], cwd: Path, environment: Mapping[str, str], changed: asyncio.Event
    ) -> None:
        self.status: int | None = None
        self.problem: Stopped | None = None
        self.left_work_behind = False
        """The command has returned, and something that it started goes on."""
        self.gone = False
        self.killed = False
        self._changed = changed
        self._shown = shlex.join(words)
        self._loop = asyncio.get_running_loop()
        self._printed = 0
        pipes = [os.pipe() for _ in range(3)]
        self._keeper = subprocess.Popen(
            [sys.executable, "-IS", keeper.__file__, str(pipes[2][1]), *words],
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=pipes[0][1],
            stderr=pipes[1][1],
            pass_fds=[pipes[2][1]],
            start_new_session=True,
        )
        self.pid = self._keeper.pid
        self._output, self._errors, self._reports = (readable for readable, _ in pipes)
        self._kept = {self._output: b"", self._errors: b""}
        for readable, writable in pipes:
            os.close(writable)
            os.set_blocking(readable, False)
        for pipe in self._kept:
            self._loop.add_reader(pipe, self._read, pipe)
        self._loop.add_reader(self._reports, self._hear)

    @property
    def output(self) -> str:
        return self._kept[self._output].decode(errors="replace")

    @property
    def errors(self) -> str:
        return self._kept[self._errors].decode(errors="replace")

    @property
    def complaint(self) -> str:
        """The last line that names an error, since notes and stack frames can follow it."""
        lines = (self.errors.strip() or self.output.strip()).split("\n")
        named = [line for line in lines[-30:] if re.match(r"[\w.]*(Error|Exception)\b", line)]
        return (named or lines)[-1][:300]

    def kill(self) -> None:
        assert self._keeper.stdin is not None
        self._keeper.stdin.close()

    def is_asleep(self) -> bool:
        try:
            return all(is_asleep(p.pid) for p in psutil.Process(self.pid).children(recursive=True))
        except psutil.Error:
            return False

    def _read(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if not (chunk := os.read(pipe, 2**20)):
                self._loop.remove_reader(pipe)
            # The end is kept, since that is where a status or an error is.
            self._kept[pipe] = (self._kept[pipe] + chunk)[-LOG_BYTES_KEPT:]
            self._printed += len(chunk)
        if self._printed > LOG_BYTES_ALLOWED and not self.problem:
            self.problem = Stopped(
                "error", f"{self._shown} printed over {LOG_BYTES_ALLOWED >> 20} MiB"
            )
            self._changed.set()

    def _hear(self) -> None:
        for pipe in self._kept:
            self._read(pipe)
        lines = os.read(self._reports, 2**16).splitlines()
        for report in map(json.loads, lines):
            if "failed" in report:
                self.problem = Stopped("error", f"cannot run {report['failed']}")
            elif "status" in report:
                self.status, self.left_work_behind = report["status"], not report["alone"]
            else:
                self.killed, self.left_work_behind = bool(report["killed"]), False
        if not lines:
            for pipe in (self._output, self._errors, self._reports):
                self._loop.remove_reader(pipe)
                os.close(pipe)
            self.kill()
            self._keeper.wait()
            self.gone = True
        self._changed.set()
