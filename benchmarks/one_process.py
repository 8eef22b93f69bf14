"""The framework's own share of a crash-after-write trial, in one process and with no harness.

bench.py runs it in a target's environment. It prints the CPU seconds for one trial.
"""

import pkgutil
import sys
import tempfile
import time
from pathlib import Path

from resume_conform.adapters.driver import Flushes, Setup
from resume_conform.adapters.plan import Step

PLAN = (Step("s1"), Step("s2"), Step("s3"))
TRIALS = 50


class Crash(Exception):
    pass


class Bodies:
    driver = None
    """If set, s2 reads the store through it, as the harness does before a kill, and raises."""

    def run(self, step, trail, *, write=None, **_):
        if self.driver and step.name == "s2":
            if isinstance(self.driver, Flushes):
                self.driver.flush()
            self.driver.inspect()
            raise Crash
        if write:
            write(f"{step.name}:0")
        return f"{step.name}:0"


def trial(make, variant, backend, release):
    with tempfile.TemporaryDirectory() as store:
        bodies = Bodies()
        setup = Setup(variant, backend, release, PLAN, bodies, Path(store))
        bodies.driver = first = make(setup)
        try:
            first.start()
        except Crash:
            bodies.driver = None
        second = make(setup)
        second.inspect()
        assert len(second.recover().trail) == len(PLAN)
        second.inspect()


if __name__ == "__main__":
    make = pkgutil.resolve_name(sys.argv[1])
    for _ in range(5):
        trial(make, *sys.argv[2:])
    start = time.process_time()
    for _ in range(TRIALS):
        trial(make, *sys.argv[2:])
    print((time.process_time() - start) / TRIALS)
