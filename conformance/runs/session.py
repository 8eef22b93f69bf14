"""A run in progress: its cases, to be measured in any order, and its folder."""

import contextlib
import hashlib
import os
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from resume_conform.conformance.engine.cases import Case, run_case
from resume_conform.conformance.engine.trials import TrialRunner
from resume_conform.conformance.errors import UsageError, unknown
from resume_conform.conformance.frameworks import selection
from resume_conform.conformance.frameworks.lab import OTHER_HASH_SEED, Lab, Targets
from resume_conform.conformance.results import folder as folders
from resume_conform.conformance.results.recording import Recording, recording
from resume_conform.conformance.results.records import Result, Shard
from resume_conform.scenarios.scenario import Scenario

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


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


class Session:
    """Choosing the cases installs nothing and writes nothing. That waits for `begun`."""

    recording: Recording
    _trials: TrialRunner

    def __init__(self, request: Request, lab: Lab) -> None:
        # A trial spends much of its time waiting for a hand-over, so three share a core.
        self.jobs = request.jobs or min(3 * cores(), 16)
        self._request = request
        self._lab = lab
        scenarios, self._left_out = selection.scenarios(request.scenarios, request.deep)
        everything = [
            Case(target, scenario, lab.previous(target) if scenario.spans_releases else None)
            for target in lab.targets
            for scenario in scenarios
            if lab.previous(target) or not scenario.spans_releases
            if not request.points
            or scenario.is_sweep
            or any(map(self._is_wanted, scenario.fixed_points))
        ]
        _refuse_what_cannot_run(request, scenarios, everything)
        self.cases, self._shard = _share(everything, request)
        if request.seed is not None:
            self._seed = request.seed
        else:  # Shards must agree on one, so theirs comes from what they have in common.
            self._seed = (
                int(self._shard.selection, 16) % 10**6 if self._shard else secrets.randbelow(10**6)
            )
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
        await self._lab.equip()
        targets = [self._lab.record_of(target) for target in self._lab.targets]
        out, points = self._request.out, self._request.points
        with recording(out, targets, len(self.cases), self._left_out, self._shard, points) as run:
            self.recording = run
            self._trials = TrialRunner(self._lab, run.ledger, run.folder, self.jobs, self._seed)
            try:
                yield
            finally:
                await self._trials.close()

    async def measure(self, case: Case, *, look_ahead: bool = False) -> list[Result]:
        position, finished = self.cases.index(case), self.recording.finished
        if position not in finished:
            if look_ahead:
                self._warm_up(case)
            await run_case(self._trials, case, self._request.repeat, self._is_wanted)
            self.recording.finish(position, case.target.name, case.scenario.name)
            await self._retire()
        return finished[position]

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
        patterns = self._request.points
        return not patterns or any(point and fnmatchcase(point, p.lower()) for p in patterns)

    async def _retire(self) -> None:
        unfinished = (case for n, case in enumerate(self.cases) if n not in self.recording.finished)
        needed = list({target for case in unfinished for target in case.targets})
        self._trials.forget_all_but(needed)
        await self._lab.retire(keep=needed)


def _refuse_what_cannot_run(request: Request, scenarios: list[Scenario], cases: list[Case]) -> None:
    """A scenario that was named must not go missing without a word, from a gate least of all."""
    present = {case.scenario.name for case in cases}
    for scenario in scenarios:
        if scenario.name not in present and (not cases or scenario.name in request.scenarios):
            if scenario.spans_releases and not request.points:
                raise UsageError(f"{scenario.name} needs two releases: give --framework twice.")
            if None in scenario.fixed_points:
                raise UsageError("--point needs a scenario that has points, such as store-sweep.")
            raise unknown("point", request.points[0], filter(None, scenario.fixed_points))


def _share(cases: list[Case], request: Request) -> tuple[list[Case], Shard | None]:
    """Shards are runs of neighbouring cases, so that each installs as few frameworks as it can."""
    if not request.shard:
        return cases, None
    index, count = request.shard
    if count > len(cases):
        raise UsageError(f"{count} shards are too many for only {len(cases)} case(s).")
    options = (request.seed, request.repeat, sorted(request.points), sorted(request.targets.pins))
    digest = hashlib.sha256(repr(([case.id for case in cases], options)).encode()).hexdigest()[:12]
    own = cases[(index - 1) * len(cases) // count : index * len(cases) // count]
    return own, Shard(index=index, count=count, selection=digest)
