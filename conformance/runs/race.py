"""Measures how wide the window is in which a second answer is acted on as well.

Unlike a scenario it holds no racer: time is what it measures, so its trials run one at a time.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resume_conform import __version__
from resume_conform.adapters.declaration import Feature
from resume_conform.conformance.engine.player import Player
from resume_conform.conformance.engine.trial import Trial, Waiting
from resume_conform.conformance.engine.trials import TrialRunner
from resume_conform.conformance.files import write_atomically
from resume_conform.conformance.frameworks.lab import Lab, Targets
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.results import folder as folders
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.records import Race, RaceResults, RaceTarget
from resume_conform.conformance.runs.run import Progress, interruptible
from resume_conform.conformance.scoring.scorer import control_flaw
from resume_conform.ledger.calls import Place
from resume_conform.ledger.database import Ledger
from resume_conform.ledger.events import Ended
from resume_conform.scenarios.catalogue import ACT, GATE, START, YES
from resume_conform.scenarios.scenario import Scenario

FORMAT = 1

# As shares of the step's duration: inside the step, near its end, and after it.
DEFAULT_OFFSETS = (0.0, 0.5, 0.9, 1.3, 2.0)

_RACE = Scenario("race", "", GATE, (), (), (Feature.DURABLE_STORE, Feature.SHARED_STORE))


@dataclass(frozen=True)
class Heat:
    duration_ms: int
    offset_ms: int
    racers: int


def heats(racers: Sequence[int], durations: Sequence[int], offsets: Sequence[int]) -> list[Heat]:
    return [
        Heat(duration, offset, count)
        for duration in sorted(set(durations))
        for offset in sorted(set(offsets) or {round(duration * part) for part in DEFAULT_OFFSETS})
        for count in sorted(set(racers))
    ]


def race(
    wanted: Targets, planned: list[Heat], out: Path | None, progress: Progress
) -> tuple[RunFolder, RaceResults]:
    return interruptible(_race(wanted, planned, out, progress))


async def _race(
    wanted: Targets, planned: list[Heat], out: Path | None, progress: Progress
) -> tuple[RunFolder, RaceResults]:
    folders.check_out(out or folders.DEFAULT_PARENT)
    async with Lab.opened(wanted, progress.say) as lab:
        await lab.equip()
        with folders.claimed(out) as folder:
            trials = TrialRunner(lab, Ledger.create(folder.ledger), folder, jobs=1, seed=0)
            measured = []
            try:
                with contextlib.suppress(asyncio.CancelledError):
                    for target in lab.targets:
                        measured.append(await _measure(trials, target, planned, progress))
            finally:
                await trials.close()
                trials.ledger.seal()
            complete = len(measured) == len(lab.targets)
            results = RaceResults(
                format=FORMAT, complete=complete, tool_version=__version__, targets=measured
            )
            write_atomically(folder.races, results.model_dump_json(indent=1) + "\n")
            return folder, results


async def _measure(
    trials: TrialRunner, target: Target, planned: list[Heat], progress: Progress
) -> RaceTarget:
    described = partial(
        RaceTarget,
        **trials.lab.record_of(target).model_dump(),
        application_owns_store=target.variant.application_owns_store,
    )
    if failure := trials.lab.failures.get(target):
        return described(error=failure)
    if reason := target.why_unsupported(_RACE):
        return described(unsupported=reason)
    control = await trials.control(target, _RACE)
    if flaw := control_flaw(control.history):
        return described(error=flaw.summary)
    races = []
    for done, heat in enumerate(planned):
        progress.advance(done, len(planned), target.name.target_id)
        trial = await trials.run(target, _RACE, partial(_play, trials.lab, heat), [control])
        (end,) = trial.history.all(Ended)
        races.append(
            Race(
                **vars(heat),
                fired=None if end.trouble else trial.history.fired[ACT.name],
                trouble=end.detail or None,
                trial=trial.number,
            )
        )
    return described(races=races)


async def _play(lab: Lab, heat: Heat, trial: Trial) -> None:
    await Player(trial, lab).play((START,), inspect_at_end=False)
    target, loop = trial.target, asyncio.get_running_loop()
    racers = [await trial.launch(lab.launcher(target), target.release) for _ in range(heat.racers)]
    calls: list[int] = []
    timers: list[asyncio.TimerHandle] = []

    def takes_its_time(waiting: Waiting) -> bool:
        if (waiting.place, waiting.name) != (Place.BEFORE_EFFECT, ACT.name):
            return False
        timers.append(loop.call_later(heat.duration_ms / 1000, trial.release, waiting))
        return True

    def send_the_rest() -> None:
        calls.extend(trial.call(racer, YES) for racer in racers[1:])

    trial.holds = takes_its_time
    calls.append(trial.call(racers[0], YES))
    timers.append(loop.call_later(heat.offset_ms / 1000, send_the_rest))
    try:
        await trial.until(
            lambda: len(calls) == len(racers) and all(call in trial.reports for call in calls),
            "every answer to return",
            timeout=trial.timeout + (heat.offset_ms + heat.racers * heat.duration_ms) / 1000,
        )
    finally:
        for timer in timers:
            timer.cancel()
    for racer in racers:
        await trial.dismiss(racer)
