"""A check in progress: which scenario applies to which effect, their controls and their trials."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resume_conform.conformance.apps.application import Application
from resume_conform.conformance.apps.config import Commands, Config, EffectRule, load_config
from resume_conform.conformance.apps.operator import Operator, Precedent
from resume_conform.conformance.engine.trial import Stopped
from resume_conform.conformance.engine.trials import Recorded
from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.files import line_of
from resume_conform.conformance.frameworks import selection
from resume_conform.conformance.frameworks.lab import scratch_folder
from resume_conform.conformance.results import folder as folders
from resume_conform.conformance.results.recording import Recording, recording
from resume_conform.conformance.results.records import APPLICATION, Result, TargetRecord
from resume_conform.conformance.runs.session import cores
from resume_conform.conformance.scoring.application import application_control_flaw
from resume_conform.conformance.scoring.history import History
from resume_conform.ledger.calls import Action
from resume_conform.ledger.events import Began, Ended, PlannedStep, Watch, WatchedEffect
from resume_conform.scenarios.application import (
    APP_PROPERTIES,
    APP_SCENARIOS,
    APPROVED,
    REJECTED,
    Answer,
    AppScenario,
)

_ANSWERS: dict[str | None, Answer] = {"approval": "approve", "rejection": "reject"}


@dataclass(frozen=True)
class CheckRequest:
    config: Path
    scenarios: Sequence[str] = ()
    effects: Sequence[str] = ()
    repeat: int = 1
    jobs: int | None = None
    timeout: float | None = None
    out: Path | None = None


@dataclass(frozen=True)
class AppCase:
    target_id: str
    scenario: AppScenario
    effects: tuple[str, ...]

    @property
    def rows(self) -> list[tuple[str, str]]:
        return [
            (f"{self.scenario.name}/{e}", name) for e in self.effects for name in APP_PROPERTIES
        ]


class CheckSession:
    recording: Recording

    def __init__(self, request: CheckRequest) -> None:
        config = load_config(request.config)
        if not config.effect:
            raise UsageError(
                f"{request.config} has no [[effect]]. 'resume-conform init' finds them."
            )
        require_programs(request.config, config)
        if request.timeout:
            settings = config.check.model_copy(update={"timeout": request.timeout})
            config = config.model_copy(update={"check": settings})
        names = [rule.name for rule in config.effect]
        effects = selection.matching("effect", request.effects or ["*"], names)
        scenarios = selection.matching("scenario", request.scenarios or ["*"], list(APP_SCENARIOS))
        folders.check_out(request.out or folders.DEFAULT_PARENT)
        self.jobs = request.jobs or min(cores() + 1, 16)  # One more, for a trial that is blocked.
        self._request = request
        self._config = config
        self._slots = asyncio.Semaphore(self.jobs)
        self._controls: dict[tuple[Answer, bool], asyncio.Task[Recorded]] = {}
        self.target = TargetRecord(
            framework=APPLICATION,
            version="local",
            variant=config.check.name,
            backend="stand-in",
            config=str(request.config),
            effects=names,
        )
        chosen = tuple(name for name in names if name in effects)
        self.cases = [
            AppCase(self.target.target_id, scenario, chosen)
            for scenario in APP_SCENARIOS.values()
            if scenario.name in scenarios
        ]

    @contextlib.asynccontextmanager
    async def begun(self) -> AsyncIterator[None]:
        with (
            scratch_folder() as self._scratch,
            recording(self._request.out, [self.target], len(self.cases)) as self.recording,
        ):
            try:
                yield
            finally:
                for task in self._controls.values():
                    task.cancel()
                await asyncio.gather(*self._controls.values(), return_exceptions=True)

    async def measure(self, case: AppCase, *, look_ahead: bool = False) -> list[Result]:
        position, scenario = self.cases.index(case), case.scenario
        if position not in self.recording.finished:
            aims = [(name,) for name in case.effects] if scenario.faults else [case.effects]
            async with asyncio.TaskGroup() as group:
                for effects in aims:
                    group.create_task(self._run(scenario, effects))
            self.recording.finish(position, self.target, scenario.name)
        return self.recording.finished[position]

    async def _run(self, scenario: AppScenario, effects: tuple[str, ...]) -> None:
        rule = next(rule for rule in self._config.effect if rule.name == effects[0])
        answer = _ANSWERS.get(rule.needs, "approve") if scenario.faults else scenario.answer
        began = self._began(scenario, effects, answer)
        if reason := _why_not(self._config, scenario, rule, answer):
            return self._note(scenario, began, Ended("unsupported", reason))
        controls = [await self._control(answer)]
        if scenario.is_control:
            return None
        if scenario.upgrades:
            controls.append(await self._control(answer, upgraded=True))
        if any(application_control_flaw(control.history) for control in controls):
            return self._note(scenario, began, Ended("error", "the control failed"), controls)
        precedent = Precedent.of(controls[0].history)
        if scenario.faults and not controls[0].history.fired[rule.name]:
            never = Ended("inconclusive", f"{rule.name} was never requested, even with no fault")
            return self._note(scenario, began, never)
        if reason := _why_not_here(scenario, rule, precedent):
            return self._note(scenario, began, Ended("unsupported", reason))
        async with asyncio.TaskGroup() as group:
            for _ in range(self._request.repeat):
                group.create_task(self._trial(scenario, began, controls))
        return None

    async def _control(self, answer: Answer, *, upgraded: bool = False) -> Recorded:
        # That a rejection pays nothing means little until an approval has been seen to pay.
        vouchers = [await self._control("approve")] if answer == "reject" else []
        if (answer, upgraded) not in self._controls:
            scenario = REJECTED if answer == "reject" else APPROVED
            began = self._began(scenario, self.cases[0].effects, answer)
            trial = self._trial(scenario, began, vouchers, upgraded=upgraded)
            self._controls[answer, upgraded] = asyncio.create_task(trial)
        return await asyncio.shield(self._controls[answer, upgraded])

    async def _trial(
        self,
        scenario: AppScenario,
        began: Began,
        controls: Sequence[Recorded],
        *,
        upgraded: bool = False,
    ) -> Recorded:
        assert began.watch is not None
        async with self._slots:
            number = self._add(None if upgraded else scenario.name, controls)
            app = Application(
                self._config,
                self._request.config.absolute().parent,
                self._scratch / str(number),
                self.recording.folder.evidence(number),
                lambda event: self.recording.ledger.record(number, event),
            )
            app.upgraded = upgraded
            app.record(began)
            precedent = Precedent.of(controls[0].history) if controls else None
            ended = Ended()
            try:
                async with app.running():
                    await Operator(
                        app, scenario, began.watch.answer, began.watch.judged[0], precedent
                    ).play()
            except Stopped as stopped:
                where = "with the [upgrade] commands alone, " * upgraded
                ended = replace(stopped.ended, detail=where + app.tidy(stopped.ended.detail))
            app.record(ended)
        return Recorded(number, History(app.history))

    def _note(
        self, scenario: AppScenario, began: Began, why: Ended, controls: Sequence[Recorded] = ()
    ) -> None:
        number = self._add(scenario.name, controls)
        for event in (began, why):
            self.recording.ledger.record(number, event)

    def _add(self, scenario: str | None, controls: Sequence[Recorded]) -> int:
        vouchers = [control.number for control in controls]
        return self.recording.ledger.add_trial(self.target.target_id, scenario, None, vouchers)

    def _began(self, scenario: AppScenario, judged: tuple[str, ...], answer: Answer) -> Began:
        rules = self._config.effect
        watched = tuple(
            WatchedEffect(
                r.name, _ANSWERS.get(r.needs), r.repeat == "allowed", r.provider != "none"
            )
            for r in rules
        )
        watch = Watch(
            watched, judged, answer, scenario.faults, self._config.check.allow_needs_human
        )
        return Began(tuple(PlannedStep(rule.name) for rule in rules), APP_PROPERTIES, watch=watch)


def _why_not(config: Config, scenario: AppScenario, rule: EffectRule, answer: Answer) -> str | None:
    """What the config lacks for this scenario."""
    commands = {scenario.racer, *scenario.afterwards, "reject" if answer == "reject" else None}
    if Action.LOCK in scenario.faults:
        commands |= {"approve", "reject"}
    if "start" in scenario.afterwards:  # That much can be done to a run that never parks.
        commands.discard("approve")
    for command in sorted(filter(None, commands)):
        if not config.command(command):
            return f"[commands] has no {command}"
    if scenario.upgrades and not (config.upgrade and config.commands.approve):
        return (
            "the config has no [upgrade] commands" if not config.upgrade else "the run never parks"
        )
    if Action.LOCK in scenario.faults and not config.check.sqlite:
        return "[check] names no sqlite file"
    if Action.EXPIRE_KEYS in scenario.faults and rule.provider == "none":
        return f"the provider of {rule.name} keeps no keys"
    if {Action.LOSE_REPLY, Action.RAISE}.intersection(scenario.faults) and not rule.match:
        return f"{rule.name} is not an HTTP request"
    if (scenario.racer == "reject" or Action.LOCK in scenario.faults) and rule.needs != "approval":
        return f"{rule.name} needs no approval"
    return None


def _why_not_here(scenario: AppScenario, rule: EffectRule, precedent: Precedent) -> str | None:
    """What the control showed to be lacking."""
    needs_answer = scenario.racer in ("approve", "reject") or Action.LOCK in scenario.faults
    if needs_answer and rule.name not in precedent.answer_that_fires:
        return f"no answer leads to {rule.name}"
    return None


def require_programs(path: Path, config: Config) -> None:
    search = config.env.get("PATH", os.environ.get("PATH", os.defpath))
    folder = path.absolute().parent
    search = os.pathsep.join(str(folder / entry) for entry in search.split(os.pathsep))
    for table, commands in (("commands", config.commands), ("upgrade", config.upgrade)):
        for name in Commands.model_fields if commands else ():
            program = (getattr(commands, name) or ["{left out}"])[0]
            found = shutil.which(folder / program if "/" in program else program, path=search)
            if not found and "{" not in program:
                text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
                where = f"{path}, line {line_of(text, table, name)}: " if text else ""
                missing = "is not an executable file" if "/" in program else "is not on PATH"
                raise UsageError(f"{where}{name} runs {program!r}, which {missing}.")
