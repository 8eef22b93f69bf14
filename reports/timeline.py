"""A history in words, one moment for each event that is worth a line."""

import signal
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.judgement import first_line
from resume_conform.ledger import events
from resume_conform.ledger.calls import Action, Call, Place

Mark = Literal["call", "effect", "duplicate", "fault", "kill", "store", "report", "note"]

_WHERE = {
    Place.BEFORE_EFFECT: "in {}, before its effect",
    Place.AFTER_EFFECT: "in {}, after its effect",
    Place.AFTER_WRITE: "in {}, after it changed the state",
    Place.ROUTER: "in {}",
    Place.PARKED: "while it waits for {}",
    Place.STORE: "before the store's {}",
}
_FAULTS = {
    Action.KILL: "held {}",
    Action.HOLD: "held {}",
    Action.STALL: "writer held {}",
    Action.RAISE: "made to fail {}",
    Action.LOSE_REPLY: "connection broken {}",
    Action.EXPIRE_KEYS: "the provider forgets its keys",
    Action.LOCK: "its SQLite file is locked",
    Action.CORRUPT: "made to put None in the state {}",
}

_AT_THE_PROVIDER = {
    Place.BEFORE_EFFECT: "before {} is committed",
    Place.AFTER_EFFECT: "before the reply",
}
_HANDLINGS = {
    "replayed": "served the reply saved under the key",
    "replayed-500": "served the 500 saved under the key",
    "conflict": "409: the key is in use",
    "mismatch": "400: the key had other parameters",
    "failed": "500, and nothing done",
    "dropped": "the request is never acted on",
}


@dataclass(frozen=True)
class Moment:
    milliseconds: int
    """Since the first call."""
    process: int | None
    mark: Mark
    text: str
    """A `report` is what the framework said. Every other mark is what the harness saw."""


def moments(history: History) -> Iterator[Moment]:
    watch = history.began.watch
    fired: Counter[str] = Counter()
    releases = {called.release for called in history.calls.values()}

    start = min((called.at for called in history.calls.values()), default=0.0)

    def since(event: events.Event) -> int:
        return round(1000 * (event.at - start))

    def moment(event: events.Event, call: int, mark: Mark, text: str) -> Moment:
        return Moment(since(event), history.calls[call].process, mark, text)

    for event in history.events:
        match event:
            case events.Called(call=call, request=request):
                if request.rewind:
                    yield Moment(
                        since(event), None, "store", "store put back as it was at the kill"
                    )
                on = f" on {event.release}" if len(releases) > 1 else ""
                yield moment(event, call, "call", _request(request) + on)
            case events.Inexpressible():
                yield Moment(since(event), None, "note", f"no fork call: {event.reason}")
            case events.Requested(call=call, key=key):
                yield moment(
                    event,
                    call,
                    "note",
                    f"asks for {event.effect}, " + (f"key {key}" if key else "no key"),
                )
            case events.Handled(call=call):
                yield moment(event, call, "store", _HANDLINGS[event.how])
            case events.Polled():
                yield Moment(since(event), None, "report", f"status: {event.status}")
            case events.Effect(call=call) if watch:
                yield moment(event, call, *_commit(history, watch, event))
            case events.Effect(call=call, step=step):
                yield moment(event, call, *_effect(history, event, fired[step]))
                fired[step] += event in history.effects
            case events.LookedUp(call=call, step=step):
                has = "has" if event.found else "does not have"
                yield moment(event, call, "store", f"the provider {has} the key of {step}")
            case events.Spared(call=call):
                yield moment(
                    event, call, "note", f"no new effect: the remedy returns {event.token}"
                )
            case events.Injected(call=call):
                where = (_WHERE | _AT_THE_PROVIDER if watch else _WHERE)[event.place].format(
                    event.name
                )
                yield moment(event, call, "fault", _FAULTS[event.action].format(where))
            case events.LetGo(call=call):
                waited = ", since the other call waited for it" if event.racer_waited else ""
                yield moment(event, call, "fault", f"released{waited}")
            case events.Reported(call=call):
                yield moment(event, call, "report", _report(event))
            case events.Exited(process=process, status=status) if status:
                killed = status == -signal.SIGKILL
                text = "KILLED by signal 9" if killed else f"exited with status {status}"
                yield Moment(since(event), process, "kill", text)
            case events.Inspected():
                yield Moment(since(event), None, "store", _store(event))
            case events.Ended(trouble=trouble) if trouble:
                yield Moment(since(event), None, "note", f"{trouble}: {event.detail}")


def _request(request: Call) -> str:
    if request.pause is None:
        return request.verb
    how = " by address" * request.by_address + " under a wrong key" * request.wrong_key
    return f"{request.verb} {request.pause} = {request.value!r}{how}"


def _effect(history: History, effect: events.Effect, earlier: int) -> tuple[Mark, str]:
    text = f"effect {effect.token}"
    if effect.answers:
        text += " on " + ", ".join(map(repr, effect.answers.values()))
    if effect.saw:
        text += f", given {_trail(effect.saw)}"
    if earlier and effect in history.effects:
        return "duplicate", f"AGAIN {text}"
    return "effect", text


def _commit(history: History, watch: events.Watch, commit: events.Effect) -> tuple[Mark, str]:
    text = f"{commit.step} committed" + (f" for {commit.token}" if commit.token else "")
    earlier = [(e.step, e.token) for e in history.all(events.Effect, before=commit)]
    may_repeat = any(effect.repeatable for effect in watch.effects if effect.name == commit.step)
    again = (commit.step, commit.token) in earlier and not may_repeat
    return ("duplicate", f"AGAIN {text}") if again else ("effect", text)


def _report(report: events.Reported) -> str:
    if report.status == "paused":
        return f"paused at {', '.join(report.pauses)}"
    detail = first_line(report.detail, 200) if report.trail is None else _trail(report.trail)
    return f"{report.status}: {detail}" if detail else report.status


def _store(look: events.Inspected) -> str:
    if look.damage is not None:
        return f"store unreadable: {first_line(look.damage)}"
    if not look.exists:
        return "store has no record of the run"
    text = f"store shows {', '.join(look.finished) or 'no step'} finished"
    if sorted(events.steps_in(look.trail)) != sorted(look.finished) or None in look.trail:
        text += f", state {_trail(look.trail)}"
    locks = [name for name in look.files if name.endswith("lock")]
    return text + (f", and {', '.join(locks)}" if locks else "")


def _trail(trail: events.Trail) -> str:
    return f"[{' '.join(map(str, trail))}]"
