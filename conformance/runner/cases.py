"""Runs one scenario on one target: its control, its points, and their trials."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from resume_conform.adapters.plan import Plan
from resume_conform.conformance.contract import Verdict
from resume_conform.conformance.errors import SetupError
from resume_conform.conformance.folder import RunFolder
from resume_conform.conformance.runner.lab import HASH_SEED, OTHER_HASH_SEED, Lab
from resume_conform.conformance.runner.launcher import Launcher
from resume_conform.conformance.runner.player import Player
from resume_conform.conformance.runner.targets import Target
from resume_conform.conformance.runner.trial import Stopped
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.scorer import control_flaw, judge
from resume_conform.ledger.calls import Call, Point
from resume_conform.ledger.database import Ledger
from resume_conform.ledger.events import Began, Effect, Ended, Reached, Trouble
from resume_conform.scenarios.scenario import (
    Scenario,
    Schedule,
    Survey,
    control_schedule,
    planned_steps,
)

# A background writer can lose the very write that a fault waits for, in about one trial of 30.
ATTEMPTS = 4

Control = tuple[int, History]


class CaseRunner:
    def __init__(
        self,
        lab: Lab,
        ledger: Ledger,
        folder: RunFolder,
        *,
        jobs: int,
        repeat: int,
        seed: int,
        points: Sequence[str],
    ) -> None:
        self.points_seen: set[str] = set()
        self._lab = lab
        self._ledger = ledger
        self._folder = folder
        self._jobs = jobs
        self._slots = asyncio.Semaphore(jobs)
        self._repeat = repeat
        self._seed = seed
        self._points = points
        self._controls: dict[tuple[Target, Plan, bool], asyncio.Task[Control]] = {}

    async def run(self, target: Target, scenario: Scenario) -> None:
        """Leave this case's trials in the ledger, even if they only say why none could be run."""
        previous = self._lab.previous(target) if scenario.spans_releases else None
        involved = [target, previous] if previous else [target]
        for member in involved:
            if member in self._lab.failures:
                return self._note(target, scenario, "error", self._lab.failures[member])

        def unsupported(schedule: Schedule) -> str | None:
            return next(
                filter(None, (t.why_unsupported(scenario, schedule) for t in involved)), None
            )

        reasons = [unsupported(schedule) for schedule in scenario.fixed_points.values() or [()]]
        if all(reasons):
            return self._note(target, scenario, "unsupported", reasons[0] or "")
        controls = [await self._control(member, scenario) for member in involved]
        if any(control_flaw(history) for _, history in controls):
            return self._note(target, scenario, "error", "the control failed", controls)
        points = scenario.fixed_points
        if callable(scenario.schedules):
            points = dict(scenario.schedules(_survey(controls[0][1], self._seed)).items())
            if not points:
                return self._note(target, scenario, "inconclusive", "no store mutation was seen")
        self.points_seen.update(filter(None, points))
        queue = (
            (point, target.fit(scenario, schedule))
            for point, schedule in points.items()
            if not unsupported(schedule) and self._is_wanted(point)
            for _ in range(max(self._repeat, target.trials_for(schedule)))
        )

        async def work() -> None:
            for point, schedule in queue:
                await self._try(target, scenario, point, schedule, controls)

        async with asyncio.TaskGroup() as group:
            for _ in range(self._jobs):
                group.create_task(work())
        return None

    async def close(self) -> None:
        for task in self._controls.values():
            task.cancel()
        await asyncio.gather(*self._controls.values(), return_exceptions=True)

    def forget_all_but(self, targets: Sequence[Target]) -> None:
        self._controls = {key: task for key, task in self._controls.items() if key[0] in targets}

    def _is_wanted(self, point: str | None) -> bool:
        return not self._points or any(point and fnmatchcase(point, p) for p in self._points)

    async def _control(self, target: Target, scenario: Scenario) -> Control:
        # Watching the store shifts the timing, so sweeps have a control of their own.
        key = (target, scenario.plan, scenario.is_sweep)
        if key not in self._controls:
            schedule = control_schedule(scenario.plan)
            self._controls[key] = asyncio.create_task(self._play(target, scenario, None, schedule))
        return await asyncio.shield(self._controls[key])

    async def _try(
        self,
        target: Target,
        scenario: Scenario,
        point: str | None,
        schedule: Schedule,
        controls: list[Control],
    ) -> None:
        """Run a trial, and again if its fault missed. No verdict is ever thrown away."""
        for attempt in range(1, ATTEMPTS + 1):
            number, history = await self._play(target, scenario, point, schedule, controls)
            end = history.events[-1]
            verdicts = {j.verdict for j in judge(history, [h for _, h in controls]).values()}
            missed = (
                verdicts == {Verdict.INCONCLUSIVE} and isinstance(end, Ended) and not end.timed_out
            )
            if not missed or attempt == ATTEMPTS:
                return
            self._ledger.discard(number)

    async def _play(
        self,
        target: Target,
        scenario: Scenario,
        point: str | None,
        schedule: Schedule,
        controls: list[Control] | None = None,
    ) -> tuple[int, History]:
        """One trial, which is a control if none vouches for it."""

        def launchers(call: Call) -> tuple[Launcher, str]:
            on = (call.previous_release and self._lab.previous(target)) or target
            return self._lab.launcher(on, OTHER_HASH_SEED if call.rewind else HASH_SEED), on.release

        is_control = controls is None
        async with self._slots:
            number = self._add(target, None if is_control else scenario.name, point, controls or [])
            trial = self._lab.trial(
                target,
                scenario.plan,
                self._folder.evidence(number),
                lambda event: self._ledger.record(number, event),
            )
            began = _began(target, scenario)
            trial.record(replace(began, properties=(), promises=()) if is_control else began)
            player = Player(trial, launchers, watch_store=is_control and scenario.is_sweep)
            try:
                async with trial.running():
                    await player.play(
                        schedule, inspect_at_end=is_control or "CV" in began.properties
                    )
                    ended = Ended(store_bytes=await trial.store.size() or None)
            except Stopped as stopped:
                ended = stopped.ended
            except SetupError as error:
                ended = Ended("error", str(error))
            trial.record(ended)
        return number, History(trial.history)

    def _note(
        self,
        target: Target,
        scenario: Scenario,
        trouble: Trouble,
        detail: str,
        controls: Sequence[Control] = (),
    ) -> None:
        number = self._add(target, scenario.name, None, controls)
        self._ledger.record(number, _began(target, scenario))
        self._ledger.record(number, Ended(trouble, detail))

    def _add(
        self, target: Target, scenario: str | None, point: str | None, controls: Sequence[Control]
    ) -> int:
        vouchers = [number for number, _ in controls]
        return self._ledger.add_trial(target.name.target_id, scenario, point, vouchers)


def _began(target: Target, scenario: Scenario) -> Began:
    variant = target.variant
    return Began(
        planned_steps(scenario.plan),
        scenario.properties,
        variant.application_owns_store,
        variant.recover_call,
        variant.promises,
        routes_answers=variant.answers_live_runs,
    )


def _survey(control: History, seed: int) -> Survey:
    arrivals = control.all(Reached)
    mutations = {
        called.request.verb: tuple(
            arrival.name
            for arrival in arrivals
            if arrival.call == called.call and arrival.point is Point.STORE
        )
        for called in control.main_calls
    }
    return Survey(mutations, len(arrivals) + len(control.all(Effect)), seed)
