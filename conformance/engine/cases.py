"""Runs one scenario on one target: its control, its points, and their trials."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from resume_conform.conformance.engine.player import Player
from resume_conform.conformance.engine.trial import Trial
from resume_conform.conformance.engine.trials import Recorded, TrialRunner
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.scorer import control_flaw, judge
from resume_conform.ledger.calls import Place
from resume_conform.ledger.events import Effect, Ended, Reached
from resume_conform.scenarios.scenario import Scenario, Schedule, Survey

# A background writer can lose the very write that a fault waits for, in about one trial of 30.
ATTEMPTS = 4


@dataclass(frozen=True, eq=False)
class Case:
    target: Target
    scenario: Scenario
    previous: Target | None = None
    """The release to begin on, for a scenario that spans two."""

    @property
    def id(self) -> str:
        return f"{self.target.name.target_id}/{self.scenario.name}"

    @property
    def target_id(self) -> str:
        return self.target.name.target_id

    @property
    def rows(self) -> list[tuple[str, str]]:
        return [(self.scenario.name, name) for name in self.scenario.properties]

    @property
    def targets(self) -> list[Target]:
        return [self.target, self.previous] if self.previous else [self.target]

    def why_unsupported(self, schedule: Schedule) -> str | None:
        reasons = (target.why_unsupported(self.scenario, schedule) for target in self.targets)
        return next(filter(None, reasons), None)


async def run_case(
    trials: TrialRunner, case: Case, repeat: int, is_wanted: Callable[[str | None], bool]
) -> None:
    target, scenario = case.target, case.scenario
    if obstacle := _obstacle(trials, case):
        trials.note(target, scenario, obstacle)
        return
    controls = [await trials.control(member, scenario) for member in case.targets]
    if any(control_flaw(control.history) for control in controls):
        trials.note(target, scenario, Ended("error", "the control failed"), controls)
        return
    points = scenario.fixed_points
    if callable(scenario.schedules):
        points = dict(scenario.schedules(_survey(controls[0].history, trials.seed)).items())
    if not points:
        trials.note(target, scenario, Ended("inconclusive", "no store mutation was seen"), controls)
    elif not any(is_wanted(point) and not case.why_unsupported(points[point]) for point in points):
        offered = ", ".join(
            name for name in points if name and not case.why_unsupported(points[name])
        )
        trials.note(target, scenario, Ended("inconclusive", f"--point matches none of {offered}"))
    queue = (
        (point, target.fit(scenario, schedule))
        for point, schedule in points.items()
        if is_wanted(point) and not case.why_unsupported(schedule)
        for _ in range(max(repeat, target.trials_for(schedule)))
    )

    async def work() -> None:
        for point, schedule in queue:
            await _try(trials, case, point, schedule, controls)

    async with asyncio.TaskGroup() as group:
        for _ in range(trials.jobs):
            group.create_task(work())


def _obstacle(trials: TrialRunner, case: Case) -> Ended | None:
    for target in case.targets:
        if target in trials.lab.failures:
            return Ended("error", trials.lab.failures[target])
    reasons = [case.why_unsupported(calls) for calls in case.scenario.fixed_points.values() or [()]]
    return Ended("unsupported", reasons[0] or "") if all(reasons) else None


async def _try(
    trials: TrialRunner,
    case: Case,
    point: str | None,
    schedule: Schedule,
    controls: Sequence[Recorded],
) -> None:
    """Run a trial, and again if its fault missed. No verdict is ever thrown away."""

    async def play(trial: Trial) -> None:
        # CV needs a reader that comes after the writer's exit. To see that steps went missing, a
        # read by the process that made the call will do, and it saves a process.
        scored = set(case.scenario.properties)
        cheaply = "CV" not in scored and bool(scored & {"PC", "CO"})
        player = Player(trial, trials.lab, previous=case.previous, read_after_calls=cheaply)
        await player.play(schedule, inspect_at_end="CV" in scored)

    for attempt in range(1, ATTEMPTS + 1):
        trial = await trials.run(case.target, case.scenario, play, controls, point)
        judgements = judge(trial.history, [control.history for control in controls]).values()
        missed = all(judgement.verdict is Verdict.INCONCLUSIVE for judgement in judgements)
        if not missed or trial.history.all(Ended)[0].timed_out or attempt == ATTEMPTS:
            return
        trials.ledger.discard(trial.number)


def _survey(control: History, seed: int) -> Survey:
    arrivals = control.all(Reached)
    mutations: dict[str, tuple[str, ...]] = {
        called.request.verb: tuple(
            arrival.name
            for arrival in arrivals
            if arrival.call == called.call and arrival.place is Place.STORE
        )
        for called in control.main_calls
    }
    return Survey(mutations, len(arrivals) + len(control.all(Effect)), seed)
