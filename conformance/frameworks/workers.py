"""The controller's end of a trial's socket: its workers, their messages and their logs."""

import asyncio
import contextlib
import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import psutil
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from resume_conform.adapters.worker.orders import Prepare
from resume_conform.conformance.frameworks.launcher import Child, Launcher
from resume_conform.ledger.calls import Place
from resume_conform.ledger.events import Trail

LOG_BYTES_KEPT = 256 * 2**10
LOG_BYTES_ALLOWED = 32 * 2**20
_MESSAGE_BYTES = 2**20


class Ready(BaseModel):
    type: Literal["ready"]


class Arrival(BaseModel):
    type: Literal["arrival"]
    barrier: int
    place: Place
    name: str
    token: str = ""
    saw: Trail = ()
    answers: dict[str, Any] = {}
    output: Any = None
    key: str | None = None


class Lookup(BaseModel):
    type: Literal["lookup"]
    barrier: int
    step: str
    key: str


class Spare(BaseModel):
    type: Literal["spared"]
    step: str
    token: str


class Report(BaseModel):
    type: Literal["report"]
    call: int
    status: Literal["done", "paused", "refused", "raised"]
    trail: Trail | None = None
    pauses: dict[str, Any] = {}
    detail: str = ""


class StoreContents(BaseModel):
    type: Literal["stored"]
    exists: bool
    trail: Trail
    finished: tuple[str, ...]
    damage: str | None


class Broke(BaseModel):
    type: Literal["broke"] = "broke"
    detail: str


@dataclass(frozen=True)
class Gone:
    """The worker has exited, and everything that it sent came before this."""

    status: int


_Sent = Ready | Arrival | Lookup | Spare | Report | StoreContents | Broke
_MESSAGE: TypeAdapter[_Sent] = TypeAdapter(Annotated[_Sent, Field(discriminator="type")])
Message = _Sent | Gone


@dataclass(eq=False)
class Worker:
    number: int
    launcher: Launcher
    child: Child
    first_order: Prepare
    ready: bool = False
    leaving: bool = False
    gone: bool = False
    store_fails: bool = False
    calls: list[int] = field(default_factory=list)
    writer: asyncio.StreamWriter | None = None

    @property
    def release(self) -> str:
        return self.first_order.release

    def send(self, order: object) -> None:
        if self.writer and not self.writer.is_closing():
            self.writer.write(pickle.dumps(order, protocol=5))

    def kill(self) -> None:
        self.leaving = True
        self.launcher.kill(self.child)


def is_asleep(pid: int) -> bool:
    """No thread runs or waits for a core or a disk, so a busy machine cannot fake this."""
    try:
        process = psutil.Process(pid)
        threads = [psutil.Process(t.id) for t in process.threads()] if psutil.LINUX else [process]
        return all(thread.status() == psutil.STATUS_SLEEPING for thread in threads)
    except psutil.Error:
        return False


class Switchboard:
    """Feeds all that the workers send into one queue, in the order of arrival."""

    def __init__(self, socket: Path, evidence: Path, secrets: tuple[str, ...]) -> None:
        self.inbox: asyncio.Queue[tuple[Worker, Message]] = asyncio.Queue()
        self.workers: list[Worker] = []
        self._socket = socket
        self._evidence = evidence
        self._secrets = secrets
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        self._server = await asyncio.start_unix_server(
            lambda *streams: self._run(self._serve(*streams)), self._socket, limit=_MESSAGE_BYTES
        )

    async def spawn(self, launcher: Launcher, job: dict[str, Any], first_order: Prepare) -> Worker:
        number = len(self.workers) + 1
        child = await launcher.spawn(job | {"socket": str(self._socket), "process": number})
        worker = Worker(number, launcher, child, first_order)
        self.workers.append(worker)

        def report_early_death(status: asyncio.Future[int]) -> None:
            if worker.writer is None:
                self.inbox.put_nowait((worker, Gone(status.result())))

        child.status.add_done_callback(report_early_death)
        return worker

    async def close(self) -> None:
        for worker in self.workers:
            if not worker.child.status.done():
                worker.kill()
        if self.workers:
            await asyncio.wait([worker.child.status for worker in self.workers], timeout=10)
        if self._server:
            self._server.close()
        if self._tasks:
            # The last lines of the logs. Only a process that left its group can keep one open.
            await asyncio.wait(self._tasks, timeout=2)
        for task in list(self._tasks):
            task.cancel()

    def _run(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                if line := await reader.readline():
                    ((role, number),) = json.loads(line).items()
                    worker = self.workers[number - 1]
                    if role == "log":
                        await self._keep_log(worker, reader)
                    elif not worker.child.status.done():
                        worker.writer = writer
                        await self._relay(worker, reader)
        finally:
            writer.close()

    async def _relay(self, worker: Worker, reader: asyncio.StreamReader) -> None:
        worker.send(worker.first_order)
        try:
            # A line that the worker's death cut short was never sent, and nothing waited on it.
            while (line := await reader.readline()).endswith(b"\n"):
                self.inbox.put_nowait((worker, _MESSAGE.validate_json(line)))
        except ConnectionError:
            pass
        except (ValidationError, ValueError) as error:
            detail = f"The adapter sent a malformed message: {' '.join(str(error).split())[:300]}"
            self.inbox.put_nowait((worker, Broke(detail=detail)))
        self.inbox.put_nowait((worker, Gone(await asyncio.shield(worker.child.status))))

    async def _keep_log(self, worker: Worker, reader: asyncio.StreamReader) -> None:
        kept, size = b"", 0
        try:
            while size <= LOG_BYTES_ALLOWED and (chunk := await reader.read(2**16)):
                kept += chunk[: max(0, LOG_BYTES_KEPT - size)]
                size += len(chunk)
        finally:
            for secret in self._secrets:
                kept = kept.replace(secret.encode(), b"***")
            if kept:
                self._evidence.mkdir(parents=True, exist_ok=True)
                (self._evidence / f"process-{worker.number}.log").write_bytes(kept)
        if size > LOG_BYTES_ALLOWED:
            detail = f"Process {worker.number} printed over {LOG_BYTES_ALLOWED // 2**20} MiB."
            self.inbox.put_nowait((worker, Broke(detail=detail)))
            await asyncio.shield(
                worker.child.status
            )  # Hanging up would give it an error to report.
