"""A whole run, from what the user asked for to a folder of results."""

import asyncio
import contextlib
import os
import secrets
import signal
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from resume_conform import __version__
from resume_conform.conformance import folder as folders
from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.folder import RunFolder
from resume_conform.conformance.results import FORMAT, Result, Results
from resume_conform.conformance.runner import selection
from resume_conform.conformance.runner.cases import CaseRunner
from resume_conform.conformance.runner.lab import Lab, Targets
from resume_conform.conformance.runner.targets import Target
from resume_conform.conformance.tally import tally
from resume_conform.ledger.database import Ledger
from resume_conform.scenarios.scenario import Scenario

Case = tuple[Target, Scenario]


@dataclass(frozen=True)
class Request:
    targets: Targets = field(default_factory=Targets)
    scenarios: Sequence[str] = ()
    points: Sequence[str] = ()
    deep: bool = False
    seed: int | None = None
    repeat: int = 1
    jobs: int | None = None
    out: Path | None = None


class Progress(Protocol):
    def say(self, news: str) -> None: ...

    def advance(self, done: int, total: int, target: str) -> None: ...


def default_jobs() -> int:
    """A trial spends about half its time waiting for a hand-over, so two share a core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(2 * (cores or 1), 16)


def run(request: Request, progress: Progress) -> tuple[RunFolder, Results]:
    """Interrupted once cases have begun, it returns what was finished, with `complete` false."""
    return asyncio.run(_run(request, progress))


async def _run(request: Request, progress: Progress) -> tuple[RunFolder, Results]:
    scenarios, left_out = selection.scenarios(request.scenarios, request.deep)
    folders.check_out(request.out or folders.DEFAULT_PARENT)
    async with Lab.opened(request.targets, progress.say) as lab:
        await lab.choose()
        cases = [
            (target, scenario)
            for target in lab.targets
            for scenario in scenarios
            if lab.previous(target) or not scenario.spans_releases
            if not request.points or None not in scenario.fixed_points
        ]
        if not cases:
            raise UsageError(
                "--point needs a scenario that has points, such as --scenario store-sweep."
                if request.points
                else f"{scenarios[0].name} needs two releases of one framework: give --framework twice."
            )
        await lab.equip()
        with folders.claimed(request.out) as folder:
            return folder, await _Run(request, lab, folder, cases, left_out, progress).measure()


class _Run:
    def __init__(
        self,
        request: Request,
        lab: Lab,
        folder: RunFolder,
        cases: list[Case],
        left_out: list[str],
        progress: Progress,
    ) -> None:
        self._request = request
        self._lab = lab
        self._folder = folder
        self._cases = cases
        self._left_out = left_out
        self._progress = progress
        self._jobs = request.jobs or default_jobs()
        self._seed = secrets.randbelow(10**6) if request.seed is None else request.seed
        self._started = datetime.now(UTC).isoformat(timespec="seconds")
        self._clock = time.monotonic()
        self._finished: dict[int, list[Result]] = {}
        self._remaining = Counter(target for target, _ in cases)
        self._ledger = Ledger.create(folder.ledger)
        self._runner = CaseRunner(
            lab,
            self._ledger,
            folder,
            jobs=self._jobs,
            repeat=request.repeat,
            seed=self._seed,
            points=request.points,
        )

    async def measure(self) -> Results:
        self._folder.save(self._results())  # So that a killed run is seen to be incomplete.
        measuring = asyncio.create_task(self._measure_all())
        # Our own handler, so that a second Ctrl-C cannot cut short the ending of the workers.
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with contextlib.suppress(RuntimeError):  # Only the main thread gets signals.
                loop.add_signal_handler(
                    number, lambda: measuring.cancelling() or measuring.cancel()
                )
        try:
            await asyncio.wait([measuring])
        finally:
            await self._runner.close()
            self._ledger.seal()
            self._folder.save(results := self._results())
        if not measuring.cancelled():
            measuring.result()
            selection.matching("point", self._request.points, sorted(self._runner.points_seen))
        return results

    async def _measure_all(self) -> None:
        queue = enumerate(self._cases)

        async def work() -> None:
            for index, (target, scenario) in queue:
                self._progress.advance(len(self._finished), len(self._cases), target.name.target_id)
                await self._runner.run(target, scenario)
                self._finished[index] = tally(self._ledger, target.name, scenario.name)
                self._remaining[target] -= 1
                if not self._remaining[target]:
                    await self._retire()

        # Cases outnumber slots, because several may be waiting for one control.
        async with asyncio.TaskGroup() as group:
            for _ in range(3 * self._jobs):
                group.create_task(work())

    async def _retire(self) -> None:
        unfinished = [target for target, count in self._remaining.items() if count]
        needed = [*unfinished, *filter(None, map(self._lab.previous, unfinished))]
        self._runner.forget_all_but(needed)
        await self._lab.retire(keep=needed)

    def _results(self) -> Results:
        seeded = any(scenario.is_sweep for _, scenario in self._cases)
        return Results(
            format=FORMAT,
            complete=len(self._finished) == len(self._cases),
            tool_version=__version__,
            started=self._started,
            seconds=round(time.monotonic() - self._clock, 2),
            seed=self._seed if seeded else None,
            left_out=self._left_out,
            targets=[self._lab.record_of(target) for target in self._lab.targets],
            results=[result for _, found in sorted(self._finished.items()) for result in found],
        )
