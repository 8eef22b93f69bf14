"""Starts a target's workers, and outlives the controller just long enough to end them.

Warm, it imports the driver once and forks. Cold, it starts a new interpreter for each worker. It
never runs a workflow or opens a database: either would poison the children.

Requests come as lines of JSON on standard input, and replies leave on the original standard output.
"""

import concurrent.futures.thread  # noqa: F401  Or each worker would, at its first to_thread.
import contextlib
import gc
import json
import os
import pickle
import pkgutil
import select
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from resume_conform.adapters.worker import mutations, network, process

_MODULE = "resume_conform.adapters.worker.server"


def main() -> None:
    mode, driver, argument = sys.argv[1:]
    network.confine_to_loopback()
    mutations.install_hooks()
    if mode == "worker":
        process.run(lambda: pkgutil.resolve_name(driver), json.loads(argument))
    replies = os.dup(1)
    os.dup2(2, 1)
    if not _Server(driver, mode == "warm", replies).serve():
        shutil.rmtree(argument, ignore_errors=True)  # The run's scratch folder.
    os._exit(0)


@contextlib.contextmanager
def _ending_with_the_controller() -> Iterator[None]:
    """Guard an import that may hang. No request comes before we are ready, so input means EOF."""
    finished, finish = os.pipe()

    def guard() -> None:
        if finished not in select.select([0, finished], [], [])[0]:
            os.killpg(0, signal.SIGKILL)

    thread = threading.Thread(target=guard)
    thread.start()
    try:
        yield
    finally:
        os.close(finish)
        thread.join()  # No thread may be alive at a fork.
        os.close(finished)


class _Server:
    def __init__(self, driver: str, warm: bool, replies: int) -> None:
        self._driver = driver
        self._warm = warm
        self._replies = replies
        self._workers: dict[int, int] = {}  # The controller's ticket for each pid.
        self._plans: set[str] = set()
        self._woken, self._wake = os.pipe()

    def serve(self) -> bool:
        """False if the controller died, and so cannot tidy up."""
        try:
            factory = self._import_driver() if self._warm else None
        except BaseException as error:
            traceback.print_exc()
            self._reply(failed=f"{type(error).__name__}: {error}")
            return True
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            self._reply(ready=True)
            for request in self._requests():
                if "job" in request:
                    self._precompile(request["job"].pop("plan"))
                    self._spawn(request["ticket"], request["job"], factory)
                elif "close" in request:
                    return True
                elif request["kill"] in self._workers:
                    _kill_group(request["kill"])
            return False
        finally:
            for pid in self._workers:
                _kill_group(pid)
            for pid in self._workers:
                os.waitpid(pid, 0)

    def _import_driver(self) -> Any:
        gc.disable()  # Nearly all that an import makes is kept, so collecting is wasted time.
        with _ending_with_the_controller():
            factory = pkgutil.resolve_name(self._driver)
        gc.freeze()  # Or the first collection in each child copies every page.
        gc.enable()
        return factory

    def _precompile(self, pickled_plan: str) -> None:
        module = sys.modules.get(self._driver.partition(":")[0])
        if module and hasattr(module, "precompile") and pickled_plan not in self._plans:
            self._plans.add(pickled_plan)
            with contextlib.suppress(Exception):  # The worker will meet it again, and report it.
                module.precompile(pickle.loads(bytes.fromhex(pickled_plan)))
            gc.freeze()

    def _requests(self) -> Iterator[dict[str, Any]]:
        pending = b""
        while True:
            readable = select.select([0, self._woken], [], [])[0]
            if self._woken in readable:
                os.read(self._woken, 4096)
                self._reap()
            if 0 in readable:
                if not (received := os.read(0, 65536)):
                    return
                *lines, pending = (pending + received).split(b"\n")
                yield from map(json.loads, lines)

    def _reap(self) -> None:
        while self._workers:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if pid in self._workers:
                _kill_group(pid)  # Whatever it started goes with it.
                self._reply(ticket=self._workers.pop(pid), status=os.waitstatus_to_exitcode(status))

    def _spawn(self, ticket: int, job: dict[str, Any], factory: Callable[..., Any] | None) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if pid == 0:
            self._become_worker(job, factory)
        # Set from both sides, so that the group exists whichever runs first.
        with contextlib.suppress(PermissionError, ProcessLookupError):
            os.setpgid(pid, pid)
        self._workers[pid] = ticket
        self._reply(ticket=ticket, pid=pid)

    def _become_worker(self, job: dict[str, Any], factory: Callable[..., Any] | None) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for descriptor in (self._replies, self._woken, self._wake):
                os.close(descriptor)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            if factory:
                process.run(lambda: factory, job)
            command = [sys.executable, "-P", "-m", _MODULE, "worker", self._driver, json.dumps(job)]
            os.execv(sys.executable, command)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)

    def _reply(self, **fields: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._replies, json.dumps(fields).encode() + b"\n")


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
