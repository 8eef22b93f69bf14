"""A scenario on an application: whether it applies, its controls, and what the scorer is told."""

import contextlib
from collections.abc import AsyncIterator, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from resume_conform.conformance.apps.config import Config
from resume_conform.conformance.apps.subject import Application, answer_that_fires, needs_an_answer
from resume_conform.conformance.engine.stopped import Stopped
from resume_conform.conformance.engine.supervisors import Supervisor
from resume_conform.conformance.engine.trial import Trial
from resume_conform.conformance.results.records import TargetRecord
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.standins.rules import EffectRule
from resume_conform.ledger.calls import Action, Fault, Schedule, faults_in
from resume_conform.ledger.events import Began, PlannedStep, Watch, WatchedEffect
from resume_conform.scenarios.application import APP_SCENARIOS
from resume_conform.scenarios.scenario import Scenario

Answer = Literal["approve", "reject"]

_ANSWERS: dict[str | None, Answer] = {"approval": "approve", "rejection": "reject"}
_CONTROLS = {"approve": APP_SCENARIOS["approved"], "reject": APP_SCENARIOS["rejected"]}


@dataclass(frozen=True, eq=False, kw_only=True)
class AppCase:
    target: TargetRecord
    config: Config
    cwd: Path
    scenario: Scenario
    effects: tuple[EffectRule, ...]
    """Those that the check is about."""
    aim: EffectRule | None = None
    """The effect at which the scenario's fault strikes, if it has one."""
    edition: int = 1
    is_upgraded: bool = False
    """Whether the next version's commands run from the start."""
    supervisors: Sequence[Supervisor] = ()

    @property
    def control_key(self) -> Hashable | None:
        is_control = any(self.scenario.name == control.name for control in _CONTROLS.values())
        return (self.scenario.name, self.is_upgraded) if is_control else None

    @cached_property
    def began(self) -> Began:
        rules, fault = self.config.effect, self._fault
        watch = Watch(
            effects=tuple(
                WatchedEffect(
                    rule.name,
                    needs=_ANSWERS.get(rule.needs),
                    repeatable=rule.repeat == "allowed",
                    honours_keys=rule.provider != "none",
                )
                for rule in rules
            ),
            judged=tuple(rule.name for rule in ([self.aim] if self.aim else self.effects)),
            answer=self._answer,
            faults=tuple(filter(None, (fault.action, fault.then))) if fault else (),
            allows_needs_human=self.config.check.allow_needs_human,
        )
        return Began(
            tuple(PlannedStep(rule.name) for rule in rules),
            self.scenario.properties,
            watch=watch,
            description=self.scenario.description,
            edition=self.edition,
        )

    def controls(self) -> list["AppCase"]:
        if reason := self._what_the_config_lacks():
            raise Stopped("unsupported", reason)
        control = replace(self, scenario=_CONTROLS[self._answer], aim=None, edition=1)
        if self.control_key:
            # That a rejection pays nothing means little until an approval has been seen to pay.
            approved = replace(control, scenario=_CONTROLS["approve"])
            return [approved] if self._answer == "reject" else []
        if self.scenario.spans_releases:
            unscored = control.scenario.model_copy(update={"properties": ()})
            return [control, replace(control, scenario=unscored, is_upgraded=True)]
        return [control]

    def schedules(self, controls: Sequence[History]) -> list[tuple[str | None, Schedule, int]]:
        if not (self.aim and self._fault):
            return [(None, self.scenario.schedule, 1)]
        name = self.aim.name
        if not controls[0].fired[name]:
            raise Stopped("inconclusive", f"{name} was never requested, even with no fault")
        if needs_an_answer(self._fault) and not answer_that_fires(controls[0], name):
            raise Stopped("unsupported", f"no answer leads to {name}")
        (finish,) = self.scenario.schedule
        aimed = replace(finish, value=self._answer, fault=replace(self._fault, name=name))
        return [(None, (aimed,), 1)]

    @contextlib.asynccontextmanager
    async def subject(
        self, trial: Trial, controls: Sequence[History]
    ) -> AsyncIterator[Application]:
        application = Application(trial, self.config, self.cwd, controls[0] if controls else None)
        application.commands.upgraded = self.is_upgraded
        try:
            async with application.running():
                yield application
        except Stopped as stopped:
            if self.is_upgraded:
                detail = f"with the [upgrade] commands alone, {stopped.ended.detail}"
                stopped.ended = replace(stopped.ended, detail=detail)
            raise

    @property
    def _fault(self) -> Fault | None:
        return next(iter(faults_in(self.scenario.schedule)), None)

    @property
    def _answer(self) -> Answer:
        if self.aim:
            return _ANSWERS.get(self.aim.needs, "approve")
        return "reject" if self.scenario.schedule[-1].value == "reject" else "approve"

    def _what_the_config_lacks(self) -> str | None:
        config, scenario, fault, rule = self.config, self.scenario, self._fault, self.aim
        if scenario.spans_releases and not config.upgrade:
            return "the config has no [upgrade] commands"
        if scenario.spans_releases and not config.commands.approve:
            return "the run never parks"
        locks = bool(fault and fault.action is Action.LOCK)
        verbs = {call.verb for call in scenario.calls} - {"finish"}
        if "start" in verbs:  # Starting twice can be tried even on a run that never parks.
            verbs.discard("approve")
        if locks:
            verbs |= {"approve", "reject"}
        if self._answer == "reject":
            verbs.add("reject")
        if missing := sorted(verb for verb in verbs if not config.command(verb)):
            return f"[commands] has no {missing[0]}"
        if not (fault and rule):
            return None
        if locks and not config.check.sqlite:
            return "[check] names no sqlite file"
        if fault.then is Action.EXPIRE_KEYS and rule.provider == "none":
            return f"the provider of {rule.name} keeps no keys"
        if fault.action in (Action.LOSE_REPLY, Action.RAISE) and not rule.match:
            return f"{rule.name} is not an HTTP request"
        if (locks or (fault.racer and fault.racer.verb == "reject")) and rule.needs != "approval":
            return f"{rule.name} needs no approval"
        return None
