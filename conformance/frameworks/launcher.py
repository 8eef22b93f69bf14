"""The controller's handle on one fork server."""

import asyncio
import importlib.util
import itertools
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import resume_conform
from resume_conform.adapters.declaration import Adapter
from resume_conform.conformance.errors import SetupError

# Forking after an import is unsafe on macOS, whose system libraries start threads.
CAN_FORK = sys.platform == "linux"

# An import took 12 s at worst on two busy cores. --timeout is for calls, and may be much shorter.
STARTUP_SECONDS = 120.0

NATIVE_VARIABLES = (
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "TZ",
)


@dataclass(frozen=True)
class Child:
    pid: asyncio.Future[int]
    status: asyncio.Future[int]


def scratch_variables(adapter: Adapter, folder: Path) -> dict[str, str]:
    """Create a home and a temporary folder in `folder`, and point the variables at them."""
    home, temporary = folder / "home", folder / "tmp"
    home.mkdir()
    temporary.mkdir()
    declared = {
        name: text.replace("{home}", str(home)) for name, text in adapter.environment.items()
    }
    return {"HOME": str(home), "TMPDIR": str(temporary), **declared}


def stage(adapter: Adapter, folder: Path) -> None:
    """Copy the worker's code, and none of the controller's, to where a worker imports it."""
    package = Path(resume_conform.__file__).parent
    for part in ("adapters", "guard", "ledger"):
        shutil.copytree(package / part, folder / "resume_conform" / part)
    shutil.copy(package / "__init__.py", folder / "resume_conform")
    top = adapter.driver.partition(":")[0].partition(".")[0]
    if top != "resume_conform" and (spec := importlib.util.find_spec(top)) and spec.origin:
        source = Path(spec.origin)
        if spec.submodule_search_locations:
            shutil.copytree(source.parent, folder / top)
        else:
            shutil.copy(source, folder)


class Launcher:
    """Starts its server on first use, and again if it has died."""

    def __init__(
        self, adapter: Adapter, python: Path, hash_seed: int, folder: Path, cold: bool
    ) -> None:
        self.hash_seed = hash_seed
        self._adapter = adapter
        self._python = python
        self._folder = folder
        self._mode = "warm" if CAN_FORK and not cold else "cold"
        self._starting: asyncio.Task[None] | None = None
        self._server: asyncio.subprocess.Process | None = None
        self._listening: asyncio.Task[None] | None = None
        self._tickets = itertools.count()
        self._children: dict[int, Child] = {}

    def warm_up(self) -> asyncio.Task[None]:
        self._starting = self._starting or asyncio.create_task(self._start())
        return self._starting

    async def spawn(self, job: dict[str, Any]) -> Child:
        await asyncio.shield(self.warm_up())
        loop, ticket = asyncio.get_running_loop(), next(self._tickets)
        child = self._children[ticket] = Child(loop.create_future(), loop.create_future())
        self._request(ticket=ticket, job=job)
        return child

    def kill(self, child: Child) -> None:
        """The server does the killing: it alone knows that the pid has not been reused."""
        child.pid.add_done_callback(lambda pid: self._request(kill=pid.result()))

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        if self._server:
            assert self._server.stdin is not None
            self._request(close=True)
            self._server.stdin.close()
            await self._server.wait()
        if self._listening:
            await self._listening

    def _request(self, **fields: object) -> None:
        if self._server and self._server.stdin and not self._server.stdin.is_closing():
            self._server.stdin.write(json.dumps(fields).encode() + b"\n")

    async def _start(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        stage(self._adapter, self._folder / "code")
        environment = {
            name: os.environ[name] for name in NATIVE_VARIABLES if name in os.environ
        } | {
            "PATH": os.pathsep.join([str(self._python.parent), os.defpath]),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self._folder / "code"),
            "PYTHONHASHSEED": str(self.hash_seed),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            "DO_NOT_TRACK": "1",
            **scratch_variables(self._adapter, self._folder),
        }
        command = ["-P", "-m", "resume_conform.adapters.worker.server", self._mode]
        with (self._folder / "server.log").open("w+b") as log:
            server = self._server = await asyncio.create_subprocess_exec(
                self._python,
                *command,
                self._adapter.driver,
                self._folder.parent,
                cwd=self._folder,
                env=environment,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # So that Ctrl-C reaches us alone, and we end it in order.
            )
            assert server.stdout is not None
            try:
                line = await asyncio.wait_for(server.stdout.readline(), STARTUP_SECONDS)
            except TimeoutError:
                line = b'{"failed": "the import did not finish"}'
            if not line:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 400))
                line = json.dumps({"failed": log.read().decode(errors="replace").strip()}).encode()
        if (failure := json.loads(line).get("failed")) is not None:
            raise SetupError(f"The {self._adapter.name} adapter could not be imported: {failure}")
        self._listening = asyncio.create_task(self._listen(server.stdout))

    async def _listen(self, replies: asyncio.StreamReader) -> None:
        async for line in replies:
            reply = json.loads(line)
            if "pid" in reply:
                self._children[reply["ticket"]].pid.set_result(reply["pid"])
            else:
                self._children.pop(reply["ticket"]).status.set_result(reply["status"])
        # Its workers end themselves as their trials hang up. No kill by us may be read into this.
        self._starting = None
        while self._children:
            self._children.popitem()[1].status.set_result(255)
