"""For the guard's tests: real servers, a provider that remembers everything, and processes."""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from resume_conform.conformance.install import cluster
from resume_conform.guard import Done, NotDone, operation_id

processes = multiprocessing.get_context("fork")


@contextlib.contextmanager
def postgres_server(binaries):
    command = [sys.executable, "-I", cluster.__file__, binaries]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["value"]


@contextlib.contextmanager
def redis_server(program, settings=("--appendonly", "yes", "--appendfsync", "always")):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        where = ["--port", "0", "--unixsocket", f"{folder}/socket", "--dir", folder]
        command = [program, *where, "--databases", "1000", *settings]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert any("ready to accept connections" in line.lower() for line in server.stdout)
                yield f"unix://{folder}/socket"
            finally:
                server.kill()


@dataclass
class Bank:
    """It ignores keys, so whatever is sent twice is paid twice."""

    file: Path

    def pay(self, order):
        receipt = f"{order}:{os.urandom(4).hex()}"
        descriptor = os.open(self.file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, json.dumps([order, operation_id(), receipt]).encode() + b"\n")
        os.close(descriptor)
        return receipt

    @property
    def payments(self):
        """Each is an order, a key and a receipt."""
        lines = self.file.read_text().split("\n")[:-1] if self.file.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def orders(self):
        return [order for order, _, _ in self.payments]

    def find(self, *arguments, **named):
        receipts = [receipt for _, key, receipt in self.payments if key == operation_id()]
        return Done(receipts[0]) if receipts else NotDone()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def started(work, *arguments):
    process = processes.Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def killed_in(work, *arguments):
    """Run it in a process of its own, which must end by `die`."""
    process = started(work, *arguments)
    process.join()
    assert process.exitcode == -signal.SIGKILL
