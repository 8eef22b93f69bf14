"""Judges a trial. No property is asked until the control has passed and the fault is proved."""

from collections import Counter
from collections.abc import Callable, Sequence

from resume_conform.conformance.scoring import answers, recovery, validity
from resume_conform.conformance.scoring.application import application_control_flaw, judge_effect
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.judgement import (
    Judgement,
    how_it_ended,
    inconclusive,
    listed,
    times,
    trouble_in,
)
from resume_conform.ledger.events import Called, Effect, Inspected

_CHECKS: dict[str, Callable[[History], Judgement]] = {
    "PC": recovery.prefix_continuation,
    "EO": recovery.effect_exactly_once,
    "FD": answers.fork_determinism,
    "CV": validity.checkpoint_validity,
    "CO": answers.consume_once,
    "RD": recovery.recovery_determinism,
    "FI": answers.fork_intent,
    "LIVE": recovery.liveness,
}


def judge(
    history: History, controls: Sequence[History], effect: str | None = None
) -> dict[str, Judgement]:
    """A trial of an application is judged for one of its effects at a time."""
    if effect:
        return judge_effect(history, controls, effect)
    obstacle = next(filter(None, map(control_flaw, controls)), None) or _unproven(history)
    if not obstacle and not controls:
        obstacle = Judgement(Verdict.ERROR, "no control was run")
    return {
        name: obstacle or _check(name, history, controls[0]) for name in history.began.properties
    }


def _check(name: str, history: History, control: History) -> Judgement:
    found = _CHECKS[name](history)
    # A store can lose steps without any effect firing twice.
    if name in ("PC", "CO") and found.verdict in (Verdict.PASS, Verdict.VACUOUS):
        for calls, loss in validity.dropped_steps(history, control):
            if name == "PC" or any(answers.is_repeated_answer(history, c) for c in calls):
                return loss
    return found


def control_flaw(control: History) -> Judgement | None:
    """Why nothing can be concluded about this plan on this target, if that is so.

    Going on from a pause is itself a resume, so what is repeated across one is left to the trial.
    """
    if control.began.watch:
        return application_control_flaw(control)
    if trouble := trouble_in(control):
        return trouble
    if flaw := _misbehaviour(control):
        return Judgement(Verdict.ERROR, f"the control, with no fault, went wrong: {flaw}")
    return None


def _misbehaviour(control: History) -> str | None:
    if not control.main_reports:
        return "no call returned"
    if not control.reported_done:
        last = control.main_reports[-1]
        return f"{control.name_of(last.call)} {how_it_ended(last)}"
    if control.never_fired:
        return f"{listed(control.never_fired)} fired no effect"
    for (_, step), count in Counter((e.call, e.step) for e in control.effects).items():
        if count > 1 and not (step in control.steps and control.steps[step].before_pause):
            return f"{step} fired {times(count)}"
    for flaw in recovery.state_flaws(control, control.main_calls[0].call):
        return flaw.summary
    for effect in control.effects:
        if flaw_in_answers := _wrong_answers(control, effect):
            return flaw_in_answers
    # A reader that sees nothing would call every store valid and every duplicate unrecorded.
    looks = control.all(Inspected)
    if not looks:
        return "the store was not read"
    if looks[-1].damage is not None or None in looks[-1].trail:
        return f"the store reads as invalid ({looks[-1].damage or 'None in the state'})"
    if len(control.main_calls) == 1 and not looks[-1].finished:
        return "the store shows no finished step"
    return None


def _wrong_answers(control: History, effect: Effect) -> str | None:
    sent = {c.request.pause: c.request.value for c in control.all(Called, before=effect)}
    planned = control.steps.get(effect.step)
    expected = (
        {ask: sent.get(ask, "an answer not yet sent") for ask in planned.asks} if planned else {}
    )
    if effect.answers != expected:
        return f"{effect.step} fired on the answers {effect.answers}, not {expected}"
    return None


def _unproven(history: History) -> Judgement | None:
    if trouble := trouble_in(history):
        return trouble
    cut = {fault.call for fault in history.faults}
    if any(call not in history.reports and call not in cut for call in history.calls):
        return inconclusive("a call neither returned nor was provably killed")
    # A later fault can be out of reach because an earlier one broke the run. That is the finding.
    if (missed := history.missed_faults) and (history.finished or not history.faults):
        fault = missed[0].request.fault
        assert fault is not None
        where = " ".join(filter(None, [fault.place, fault.name])) or f"barrier {fault.occurrence}"
        return inconclusive(f"the fault ({fault.action} at {where}) was never placed")
    if not history.faults and len(history.calls) < 2:
        return inconclusive("the run was neither struck by a fault nor resumed")
    return None
