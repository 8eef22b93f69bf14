"""Adapters that misbehave, to show that the harness does not take their word for anything."""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from dataclasses import replace

from resume_conform.adapters.declaration import Adapter, Backend, Defect, Variant
from resume_conform.adapters.driver import Outcome, Stored
from resume_conform.adapters.reference.engine import Engine
from resume_conform.adapters.reference.flaws import ForgetsOnUpgrade

NASTY = "<script>alert(1)</script> | [/x] [bold] `x` \x1b[31m \x00\x07 ]]> & done"


class Bodies:
    def __init__(self, real):
        self.run = real.run

    def route(self, branch):
        return branch.chosen


class Wellbehaved(Engine):
    pass


class FiresNothing(Engine):
    def fire(self, step, trail, answers):
        return f"{step.name}:unfired"


class FiresTwice(Engine):
    def fire(self, step, trail, answers):
        super().fire(step, trail, answers)
        return super().fire(step, trail, answers)


class ReadsNothing(Engine):
    def inspect(self):
        return Stored(exists=True)


class SkipsTheBarrier(Engine):
    """Its router never reports, so a fault there cannot be placed."""

    def __init__(self, setup):
        super().__init__(type(setup)(**vars(setup) | {"bodies": Bodies(setup.bodies)}))


class LosesTheWrite(Engine):
    """Stores nothing until the run ends, and does not declare it."""

    def record(self, name, token):
        self.unwritten = [*getattr(self, "unwritten", []), (name, token)]

    def run(self):
        outcome = super().run()
        for name, token in self.unwritten:
            super().record(name, token)
        return outcome

    def flush(self):
        pass


class WaitsForTheHolder(Engine):
    def answer(self, answer):
        with (self.setup.store / "turn").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            return super().answer(answer)


class RefiresWhenRefusing(Engine):
    def answer(self, answer):
        if (outcome := super().answer(answer)).status == "refused":
            self.fire(self.setup.plan[0], [], {})
        return outcome


class Hangs(Engine):
    def recover(self):
        child = subprocess.Popen(["sh", "-c", "tail -f /dev/null; true"])
        if fifo := os.environ["UNRULY_FIFO"]:
            with open(fifo, "w") as news:
                json.dump(
                    {"pids": [os.getppid(), os.getpid(), child.pid], "cwd": os.getcwd()}, news
                )
        threading.Event().wait()


class Crashes(Engine):
    def recover(self):
        os.kill(os.getpid(), 9)


class Babbles(Engine):
    def recover(self):
        while True:
            print("x" * 2**16)


class Slips(Engine):
    """A bug in the adapter's own code, where a refusal would pass and a failure would accuse."""

    def recover(self):
        return self.no_such_method()

    def consume(self, answer):
        return super().consume(answer) or self.no_such_method()


class Rants(Engine):
    def recover(self):
        return Outcome("refused", detail=NASTY)


class Spies(Engine):
    def recover(self):
        try:
            import typer as leaked
        except ImportError:
            leaked = None
        print(json.dumps({"environ": dict(os.environ), "leaked": bool(leaked), "cwd": os.getcwd()}))
        return super().recover()


class PhonesHome(Engine):
    def recover(self):
        local = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(local.getsockname()).close()

        # Hooks run in order, so this one stops whatever the guard lets by, before anything is sent.
        def backstop(event, arguments):
            if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
                raise RuntimeError("the guard let it through")

        sys.addaudithook(backstop)
        for attempt in (
            lambda: socket.socket().connect(("192.0.2.1", 80)),
            lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("192.0.2.1", 53)),
            lambda: socket.getaddrinfo("example.invalid", 443),
        ):
            try:
                attempt()
            except (PermissionError, RuntimeError) as error:
                print(type(error).__name__)
        return super().recover()


class WritesByHand(Engine):
    """Touches its store in each of the ways that the sweep must see."""

    def start(self):
        store = self.setup.store
        (store / "sub").mkdir(exist_ok=True)
        descriptor = os.open(store / "a.raw", os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, b"1")
        with os.fdopen(descriptor, "w") as file:
            file.write("2")
        (store / "b.txt").write_text("3")
        (store / "b.txt").write_text("4")
        os.replace(store / "b.txt", store / "c.json")
        (store / "c.json").unlink()
        with open("outside.txt", "w") as file:
            file.write("not in the store")
        return super().start()


class StuckBesideABlock(Engine):
    """Cannot recover, and its store has files whose names only look like those of stale locks."""

    def start(self):
        (self.setup.store / "always.lock").touch()
        (block := self.setup.store / "block").touch()
        outcome = super().start()
        block.unlink()
        return outcome

    def recover(self):
        return Outcome("refused")


class StoresElsewhere(Engine):
    """Keeps its journal where the harness cannot copy it or put it back."""

    def __init__(self, setup):
        super().__init__(replace(setup, store=setup.store.parent))


class OwnedByTheApplication(Engine):
    """Its variant says that the application writes the store. It stores invalid state."""

    def is_valid(self, token):
        return True


class Stumbles(Engine):
    """One start in four fails by chance, in a way that it declares."""

    def start(self):
        if secrets.randbelow(4):
            return super().start()
        print("stumbled", file=sys.stderr)
        return Outcome("refused")


class Falls(Engine):
    """Every answer fails, in a way that it declares."""

    def answer(self, answer):
        return Outcome("refused", detail="fell")


class FallsSinceItsUpgrade(Engine):
    def answer(self, answer):
        if self.setup.release == "1":
            return Outcome("refused", detail="fell")
        return super().answer(answer)


class SlipsOnItsOwnRuns(Engine):
    """It refuses to recover another release's run. On its own, the adapter has a bug."""

    def recover(self):
        if self.sql("SELECT 1 FROM journal WHERE release != ?", self.setup.release):
            return Outcome("refused")
        return self.no_such_method()


class SlipsSinceItsUpgrade(Engine):
    def consume(self, answer):
        return super().consume(answer) or (self.setup.release == "1" and self.no_such_method())


class RacesOnUpgrade(Engine):
    """It declares a race, and by chance loses it only across two releases."""

    finished_steps = ForgetsOnUpgrade.finished_steps


class FallsOtherwise(Engine):
    def answer(self, answer):
        return Outcome("refused", detail="for a reason that nobody has looked into")


class Ages(Engine):
    """It declares a clock that every trial outlasts."""


class Expires(Engine):
    """A pause ends if its process lives on. A new process takes the answer."""

    def start(self):
        self.holds_the_run = True
        return super().start()

    def answer(self, answer):
        return Outcome("refused") if hasattr(self, "holds_the_run") else super().answer(answer)


def _name(engine):
    return "".join(f"-{c.lower()}" if c.isupper() else c for c in engine.__name__)[1:]


_ENGINES = {
    _name(engine): engine for engine in Engine.__subclasses__() if engine.__module__ == __name__
}


def build(setup):
    return _ENGINES[setup.variant](setup)


ADAPTER = Adapter(
    name="unruly",
    distribution=None,
    default_release="1",
    oldest_release="0.9",
    driver="unruly:build",
    variants=tuple(
        Variant(
            name,
            name,
            (Backend("sqlite"),),
            "recover()",
            application_owns_store=name.startswith("owned"),
            answers_live_runs=name == "expires",
            defects=(Defect("stumbled", "it stumbled", by_chance=True), Defect("fell", "it fell"))
            if name.startswith(("stumbles", "falls"))
            else (),
            races={"upgrade": ("duplicate", "recomputed")} if name == "races-on-upgrade" else {},
            clock_seconds=1e-6 if name == "ages" else None,
        )
        for name in _ENGINES
    ),
    environment={"UNRULY_FIFO": os.environ.get("UNRULY_FIFO", "")},
)
