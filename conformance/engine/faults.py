"""What each kind of fault does, once its call stands at the barrier."""

from collections.abc import Awaitable, Callable

from resume_conform.conformance.engine.subject import Subject
from resume_conform.conformance.engine.trial import Barrier, Trial
from resume_conform.ledger.calls import Action, Place

Strike = Callable[[Trial, Subject, Barrier], Awaitable[None]]


async def _kill(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    await subject.kill(barrier.call)


async def _stall(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    _, process = trial.calls[barrier.call]
    with trial.rule(lambda other: _writes_for(trial, other, barrier)):
        await trial.until(lambda: False, "the process to block", or_blocked=process)
        await subject.kill(barrier.call)


async def _raise(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    def fail_later_writes(other: Barrier) -> bool:
        if fails := _writes_for(trial, other, barrier):
            trial.let_go(other, "raise")
        return fails

    if barrier.place is Place.STORE:
        trial.rules.append(fail_later_writes)
    trial.let_go(barrier, "raise")


async def _corrupt(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    trial.let_go(barrier, "corrupt")


async def _corrupt_other_way(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    trial.let_go(barrier, "corrupt-other-way")


async def _lose_reply(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    trial.let_go(barrier, "drop")


async def _expire_keys(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    subject.expire_keys()


async def _hold(trial: Trial, subject: Subject, barrier: Barrier) -> None:
    """The barrier stays unanswered. The fault's racer comes next, and is a call like any other."""


def _writes_for(trial: Trial, other: Barrier, struck: Barrier) -> bool:
    """Whether this is a write to the store by the process that was struck."""
    return other.place is Place.STORE and trial.calls[other.call][1] is trial.calls[struck.call][1]


STRIKES: dict[Action, Strike] = {
    Action.KILL: _kill,
    Action.STALL: _stall,
    Action.RAISE: _raise,
    Action.CORRUPT: _corrupt,
    Action.CORRUPT_OTHER_WAY: _corrupt_other_way,
    Action.LOSE_REPLY: _lose_reply,
    Action.EXPIRE_KEYS: _expire_keys,
    Action.HOLD: _hold,
}
