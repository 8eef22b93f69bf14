"""A history in words, one moment for each event that is worth a line."""

import signal
from collections.abc import Iterator

from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.judgement import first_line
from resume_conform.ledger import events
from resume_conform.ledger.calls import Action, Call, Place
from resume_conform.reports.document import Mark, Moment
from resume_conform.reports.kinds import KINDS, trail_text

_PLACES = {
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
    Action.CORRUPT_OTHER_WAY: "made to put None in the state, the other way, {}",
}
_HANDLINGS = {
    "replayed": "served the reply saved under the key",
    "replayed-500": "served the 500 saved under the key",
    "conflict": "409: the key is in use",
    "mismatch": "400: the key had other parameters",
    "failed": "500, and nothing done",
    "dropped": "the request is never acted on",
}
_PUT_BACK = "store put back as it was at the fault"


def moments(history: History) -> Iterator[Moment]:
    """Times are counted from the first call."""
    start = min((called.at for called in history.calls.values()), default=0.0)
    for event in history.events:
        called = history.calls.get(getattr(event, "call", -1))
        process = called.process if called else getattr(event, "process", None)
        milliseconds = round(1000 * (event.at - start))
        # An older ledger has no Rewound event, and only the call shows that the store was put back.
        if event is called and called.request.rewind and not any(history.all(events.Rewound)):
            yield Moment(milliseconds, None, "store", _PUT_BACK)
        if told := _tell(history, event):
            yield Moment(milliseconds, process, *told)


def _tell(history: History, event: events.Event) -> tuple[Mark, str] | None:
    kind = KINDS[history.began.kind]
    match event:
        case events.Called():
            releases = {called.release for called in history.calls.values()}
            on = f" on {event.release}" if len(releases) > 1 else ""
            wait = event.request.after_seconds
            return "call", _request(event.request) + on + (f", {wait} s later" if wait else "")
        case events.Inexpressible():
            return "note", f"no fork call: {event.reason}"
        case events.Requested():
            key = f"key {event.key}" if event.key else "no key"
            return "note", f"asks for {event.effect}, {key}"
        case events.Handled():
            return "store", _HANDLINGS[event.how]
        case events.Polled():
            return "report", f"status: {event.status}"
        case events.Effect():
            text, again = kind.effect(history, event)
            return ("duplicate", f"AGAIN {text}") if again else ("effect", text)
        case events.LookedUp():
            has = "has" if event.found else "does not have"
            return "store", f"the provider {has} the key of {event.step}"
        case events.Spared():
            return "note", f"no new effect: the remedy returns {event.token}"
        case events.Injected():
            place = kind.places.get(event.place, _PLACES[event.place])
            return "fault", _FAULTS[event.action].format(place.format(event.name))
        case events.LetGo(racer_waited=waited):
            return "fault", "let go, since the other call waited for it" if waited else "let go"
        case events.Reported():
            return "report", _report(event)
        case events.Exited(status=status) if status:
            killed = status == -signal.SIGKILL
            return "kill", "KILLED by signal 9" if killed else f"exited with status {status}"
        case events.Inspected():
            return "store", _store(event)
        case events.Rewound():
            return "store", f"{_PUT_BACK}; {_store(event.look)}"
        case events.Misfired():
            return "note", event.what
        case events.Ended(trouble=trouble) if trouble:
            return "note", f"{trouble}: {event.detail}"
    return None


def _request(request: Call) -> str:
    if request.pause is None:
        return request.verb
    address = " by address" if request.by_address else ""
    key = " under a wrong key" if request.wrong_key else ""
    return f"{request.verb} {request.pause} = {request.value!r}{address}{key}"


def _report(report: events.Reported) -> str:
    if report.status == "paused":
        return f"paused at {', '.join(report.pauses)}"
    detail = first_line(report.detail, 200) if report.trail is None else trail_text(report.trail)
    return f"{report.status}: {detail}" if detail else report.status


def _store(look: events.Inspected) -> str:
    if look.damage is not None:
        return f"store unreadable: {first_line(look.damage)}"
    if not look.exists:
        return "store has no record of the run"
    text = f"store shows {', '.join(look.finished) or 'no step'} finished"
    if sorted(events.steps_in(look.trail)) != sorted(look.finished) or None in look.trail:
        text += f", state {trail_text(look.trail)}"
    return text + (f", and {', '.join(look.locks)}" if look.locks else "")
