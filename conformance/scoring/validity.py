"""The property of what the store holds: CV."""

from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.judgement import (
    Judgement,
    delegated,
    failed,
    first_line,
    how_it_ended,
    inconclusive,
    passed,
)
from resume_conform.ledger.calls import Action
from resume_conform.ledger.causes import Cause
from resume_conform.ledger.events import Inspected


def checkpoint_validity(history: History) -> Judgement:
    looks = history.all(Inspected, after=history.faults[0]) if history.faults else []
    if not looks:
        return inconclusive("the store was not read after a fault")
    fault = history.faults[0]
    if fault.action is Action.CORRUPT:
        return _after_invalid_state(history, fault.name, looks)
    if history.began.application_owns_store:
        return delegated("the application writes the store, and so must write it atomically")
    for look in looks:
        if look.damage is not None:
            summary = f"after the kill the store could not be read: {first_line(look.damage)}"
            return failed("torn", Cause.TORN_RECORD, summary)
        if None in look.trail:
            summary = "after the kill the store held state that breaks its schema"
            return failed("invalid-stored", Cause.INVALID_STORED, summary)
    return passed("the store was sound after every kill")


def _after_invalid_state(history: History, step: str, looks: list[Inspected]) -> Judgement:
    if any(None in look.trail or look.damage is not None for look in looks):
        last = history.main_reports[-1]
        return failed(
            "invalid-stored",
            Cause.INVALID_STORED,
            f"{step} put None in a list[str] and the store kept it; "
            f"{history.name_of(last.call)} {how_it_ended(last)}",
        )
    if history.main_reports[0].status == "done" and step not in looks[0].finished:
        return inconclusive(
            f"the run reported success, but its write of {step} is not in the store"
        )
    return passed("the invalid state never reached the store")
