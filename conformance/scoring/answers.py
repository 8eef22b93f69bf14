"""The properties of answering a pause: CO, FD and FI."""

from resume_conform.conformance.contract import Verdict
from resume_conform.conformance.scoring.history import History, Why
from resume_conform.conformance.scoring.judgement import (
    NEVER_WENT_ON,
    Judgement,
    delegated,
    failed,
    how_it_ended,
    inconclusive,
    passed,
    times,
)
from resume_conform.ledger.calls import Action
from resume_conform.ledger.causes import Cause
from resume_conform.ledger.events import Called, Effect, Inexpressible


def consume_once(history: History) -> Judgement:
    for effect in history.effects:
        for pause, value in effect.answers.items():
            if value not in [c.request.value for c in _deliveries(history, pause, effect)]:
                return failed(
                    "unauthorised",
                    Cause.ANSWER_MISDIRECTED,
                    f"{effect.step} fired on {value!r} as the answer to {pause!r}, "
                    "which no valid answer to that pause had said",
                )
    pauses = [ask for step in history.steps.values() for ask in step.asks]
    repeated = [sent for pause in pauses if len(sent := _deliveries(history, pause)) > 1]
    across_processes = any(len({called.process for called in sent}) > 1 for sent in repeated)
    if across_processes and history.began.application_owns_store:
        return delegated("each process loads the application's snapshot, so one must be kept out")
    raced = any(fault.action is Action.HOLD for fault in history.faults)
    for repeat in history.repeats():
        planned = history.steps.get(repeat.again.step)
        if repeat.why is Why.UNRECORDED or not planned:
            continue
        for first, second, *_ in repeated:
            gated = first.request.pause in planned.asks
            if history.precedes(second, repeat.again) and (gated or not raced):
                count = times(history.fired[planned.name])
                if not raced:
                    summary = (
                        f"an answer that was already used came again, and {planned.name} fired"
                    )
                    return failed("duplicate", Cause.ANSWER_REUSED, f"{summary} {count}")
                values = [
                    e.answers.get(first.request.pause or "") for e in (repeat.earlier, repeat.again)
                ]
                both = f", on {values[0]!r} and on {values[1]!r}" if values[0] != values[1] else ""
                summary = (
                    f"a second answer came while the first was at work, and {planned.name} fired"
                )
                return failed("duplicate", Cause.ANSWERS_RACED, f"{summary} {count}{both}")
    if len(history.main_calls) < 3:
        return inconclusive("nothing was sent that could have consumed a pause twice")
    if not history.finished:
        return NEVER_WENT_ON
    return passed("each pause was consumed once, by its own answer")


def _deliveries(history: History, pause: str, before: Effect | None = None) -> list[Called]:
    return [
        called
        for called in history.main_calls
        if called.request.is_valid_answer and called.request.pause == pause
        if before is None or history.precedes(called, before)
    ]


def fork_determinism(history: History) -> Judgement:
    for missing in history.all(Inexpressible):
        return Judgement(Verdict.UNSUPPORTED, missing.reason)
    answers = [called for called in history.calls.values() if called.request.is_valid_answer]
    acted_on = 0
    for called in answers:
        pause, value = called.request.pause, called.request.value
        outcomes = [effect for effect in history.effects_of(called) if pause in effect.answers]
        acted_on += bool(outcomes)
        for effect in outcomes:
            if pause and (used := effect.answers[pause]) != value:
                return failed(
                    "wrong-branch",
                    Cause.OTHER_ANSWER_USED,
                    f"{history.name_of(called.call)} said {value!r}, "
                    f"yet it made {effect.step} fire on {used!r}",
                )
        if called.request.verb == "fork" and not outcomes:
            report = history.reports[called.call]
            if report.status in ("refused", "raised"):
                return NEVER_WENT_ON
            summary = f"the fork {how_it_ended(report)} without acting on its answer"
            return failed("lost", Cause.FORK_WENT_NOWHERE, summary)
    if len({called.request.value for called in answers}) < 2:
        return inconclusive("no two different answers were sent")
    if not history.finished:
        return NEVER_WENT_ON
    if acted_on < len(answers):
        return passed("the later answer was not acted on")
    return passed("each answer led to its own outcome")


def fork_intent(history: History) -> Judgement:
    for missing in history.all(Inexpressible):
        return failed("inexpressible", Cause.NO_FORK_CALL, missing.reason)
    for called in history.calls.values():
        if called.request.verb == "fork":
            report = history.reports[called.call]
            if report.status in ("refused", "raised"):
                return failed(
                    "inexpressible", Cause.NO_FORK_CALL, f"the fork {how_it_ended(report)}"
                )
            return passed("the framework has a call for a new branch, and accepted it")
    return inconclusive("no fork was asked for")
