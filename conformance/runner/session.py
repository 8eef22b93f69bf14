"""A run in progress: its cases, to be measured in any order, and its folder."""

import contextlib
import hashlib
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from resume_conform import __version__
from resume_conform.conformance import folder as folders
from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.folder import RunFolder
from resume_conform.conformance.results import FORMAT, Result, Results, Shard
from resume_conform.conformance.runner import selection
from resume_conform.conformance.runner.cases import Case, run_case
from resume_conform.conformance.runner.lab import OTHER_HASH_SEED, Lab, Targets
from resume_conform.conformance.runner.trials import TrialRunner
from resume_conform.conformance.tally import tally
from resume_conform.ledger.database import Ledger

# About as many cases as pass during the slowest import.
_CASES_AHEAD = 30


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
    shard: tuple[int, int] | None = None
    """Which part, from 1, of how many."""


def default_jobs() -> int:
    """A trial spends much of its time waiting for a hand-over, so three share a core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(3 * (cores or 1), 16)


class Session:
    """Choosing the cases installs nothing and writes nothing. That waits for `begun`."""

    folder: RunFolder
    _trials: TrialRunner

    def __init__(self, request: Request, lab: Lab) -> None:
        self.jobs = request.jobs or default_jobs()
        self.points_seen: set[str] = set()
        self._request = request
        self._lab = lab
        self._seed = secrets.randbelow(10**6) if request.seed is None else request.seed
        self._finished: dict[Case, list[Result]] = {}
        scenarios, self._left_out = selection.scenarios(request.scenarios, request.deep)
        everything = [
            Case(target, scenario, lab.previous(target) if scenario.spans_releases else None)
            for target in lab.targets
            for scenario in scenarios
            if lab.previous(target) or not scenario.spans_releases
            if not request.points or None not in scenario.fixed_points
        ]
        if not everything:
            raise UsageError(
                "--point needs a scenario that has points, such as --scenario store-sweep."
                if request.points
                else f"{scenarios[0].name} needs two releases: give --framework twice."
            )
        self.cases, self._shard = _share(everything, request.shard)
        used = {target for case in self.cases for target in case.targets}
        lab.targets = [target for target in lab.targets if target in used]

    @classmethod
    @contextlib.asynccontextmanager
    async def opened(cls, request: Request, say: Callable[[str], None]) -> AsyncIterator["Session"]:
        selection.scenarios(request.scenarios, request.deep)  # A typo shows before any look-up.
        folders.check_out(request.out or folders.DEFAULT_PARENT)
        async with Lab.opened(request.targets, say) as lab:
            yield cls(request, lab)

    @contextlib.asynccontextmanager
    async def begun(self) -> AsyncIterator[None]:
        """However the block ends, the cases that were finished are saved."""
        await self._lab.equip()
        with folders.claimed(self._request.out) as self.folder:
            self._started = datetime.now(UTC).isoformat(timespec="seconds")
            self._clock = time.monotonic()
            ledger = Ledger.create(self.folder.ledger)
            self._trials = TrialRunner(self._lab, ledger, self.folder, self.jobs, self._seed)
            self._save()  # So that a run which is killed is seen to be incomplete.
            try:
                yield
            finally:
                await self._trials.close()
                self._save()
                ledger.seal()

    async def measure(self, case: Case, *, look_ahead: bool = False) -> list[Result]:
        if case not in self._finished:
            if look_ahead:
                self._warm_up(case)
            await run_case(self._trials, case, self._request.repeat, self._is_wanted)
            name, ledger = case.target.name, self._trials.ledger
            ledger.finish_case(self.cases.index(case), name.target_id, case.scenario.name)
            self._finished[case] = tally(ledger, name, case.scenario.name)
            if all(other in self._finished for other in self.cases if other.target is case.target):
                await self._retire()
        return self._finished[case]

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._finished), len(self.cases)

    def results(self) -> Results:
        return Results(
            format=FORMAT,
            complete=len(self._finished) == len(self.cases),
            tool_version=__version__,
            started=self._started,
            seconds=round(time.monotonic() - self._clock, 2),
            left_out=self._left_out,
            shard=self._shard,
            targets=[self._lab.record_of(target) for target in self._lab.targets],
            results=[result for case in self.cases for result in self._finished.get(case, [])],
        )

    def _save(self) -> None:
        results = self.results()
        self._trials.ledger.describe_run(results.header())
        self.folder.save(results)

    def _warm_up(self, case: Case) -> None:
        """Begin the imports that the next cases need, or the cores would idle during each."""
        position, releases = self.cases.index(case), set()
        for coming in self.cases[position : position + _CASES_AHEAD]:
            # Each server holds a framework in memory, so look no further than the next release.
            releases.add((coming.target.adapter.name, coming.target.release))
            if len(releases) > 2:
                break
            if coming.target not in self._lab.failures and not coming.target.cannot_resume:
                self._lab.launcher(coming.target).warm_up()
                schedule = coming.scenario.fixed_points.get(None, ())
                if any(call.rewind for call in schedule) and not coming.why_unsupported(schedule):
                    self._lab.launcher(coming.target, OTHER_HASH_SEED).warm_up()

    def _is_wanted(self, point: str | None) -> bool:
        if point is None or not self._request.points:
            return True
        self.points_seen.add(point)
        return any(fnmatchcase(point, pattern.lower()) for pattern in self._request.points)

    async def _retire(self) -> None:
        unfinished = [case for case in self.cases if case not in self._finished]
        needed = list({target for case in unfinished for target in case.targets})
        self._trials.forget_all_but(needed)
        await self._lab.retire(keep=needed)


def _share(cases: list[Case], shard: tuple[int, int] | None) -> tuple[list[Case], Shard | None]:
    """Shards are runs of neighbouring cases, so that each installs as few frameworks as it can."""
    if not shard:
        return cases, None
    index, count = shard
    if count > len(cases):
        raise UsageError(f"{count} shards are too many for only {len(cases)} case(s).")
    digest = hashlib.sha256("\n".join(case.id for case in cases).encode()).hexdigest()[:12]
    own = cases[(index - 1) * len(cases) // count : index * len(cases) // count]
    return own, Shard(index=index, count=count, selection=digest)
