"""Runs trials, a limited number at once, and keeps each plan's control."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from resume_conform.adapters.declaration import Feature
from resume_conform.adapters.plan import Plan
from resume_conform.conformance.engine.player import Player
from resume_conform.conformance.engine.trial import Stopped, Trial
from resume_conform.conformance.errors import SetupError
from resume_conform.conformance.frameworks.lab import Lab
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.scoring.history import History
from resume_conform.ledger.database import Ledger
from resume_conform.ledger.events import Began, Ended
from resume_conform.scenarios.scenario import Scenario, control_schedule, planned_steps


@dataclass(frozen=True)
class Recorded:
    number: int
    history: History


class TrialRunner:
    def __init__(self, lab: Lab, ledger: Ledger, folder: RunFolder, jobs: int, seed: int) -> None:
        self.lab = lab
        self.ledger = ledger
        self.jobs = jobs
        self.seed = seed
        self._folder = folder
        self._slots = asyncio.Semaphore(jobs)
        self._controls: dict[tuple[Target, Plan, bool], asyncio.Task[Recorded]] = {}

    async def control(self, target: Target, scenario: Scenario) -> Recorded:
        async def play(trial: Trial) -> None:
            player = Player(trial, self.lab, watch_store=scenario.is_sweep)
            await player.play(control_schedule(scenario.plan), inspect_at_end=True)

        # Watching the store shifts the timing, so sweeps have a control of their own.
        key = (target, scenario.plan, scenario.is_sweep)
        if key not in self._controls:
            self._controls[key] = asyncio.create_task(self.run(target, scenario, play))
        return await asyncio.shield(self._controls[key])

    async def run(
        self,
        target: Target,
        scenario: Scenario,
        play: Callable[[Trial], Awaitable[None]],
        controls: Sequence[Recorded] = (),
        point: str | None = None,
    ) -> Recorded:
        """One trial, which is itself a control if none vouches for it."""
        began = self._began(target, scenario)
        async with self._slots:
            number = self._add(target, scenario.name if controls else None, point, controls)
            trial = self.lab.trial(
                target,
                scenario.plan,
                self._folder.evidence(number),
                lambda event: self.ledger.record(number, event),
            )
            trial.record(began if controls else replace(began, properties=(), promises=()))
            try:
                async with trial.running():
                    await play(trial)
                    ended = Ended(store_bytes=await trial.store.size() or None)
            except Stopped as stopped:
                ended = stopped.ended
            except (SetupError, OSError) as error:
                ended = Ended("error", str(error))
            trial.record(ended)
        return Recorded(number, History(trial.history))

    def note(
        self, target: Target, scenario: Scenario, why: Ended, controls: Sequence[Recorded] = ()
    ) -> None:
        """Record why no trial could be run, so that this result too comes from the ledger."""
        number = self._add(target, scenario.name, None, controls)
        self.ledger.record(number, self._began(target, scenario))
        self.ledger.record(number, why)

    def forget_all_but(self, targets: Sequence[Target]) -> None:
        self._controls = {key: task for key, task in self._controls.items() if key[0] in targets}

    async def close(self) -> None:
        for task in self._controls.values():
            task.cancel()
        await asyncio.gather(*self._controls.values(), return_exceptions=True)

    def _add(
        self, target: Target, scenario: str | None, point: str | None, controls: Sequence[Recorded]
    ) -> int:
        vouchers = [control.number for control in controls]
        return self.ledger.add_trial(target.name.target_id, scenario, point, vouchers)

    def _began(self, target: Target, scenario: Scenario) -> Began:
        return Began(
            planned_steps(scenario.plan),
            scenario.properties,
            application_owns_store=target.variant.application_owns_store,
            routes_answers=target.variant.answers_live_runs
            or Feature.KEYED_ANSWERS not in target.lacks,
            recover_call=target.variant.recover_call,
            promises=target.promises_in(scenario),
            racy=any(target.trials_for(calls) > 1 for calls in scenario.fixed_points.values()),
            seed=self.seed if scenario.seeded else None,
        )
