"""Why a property was violated. Adapters say what their docs promise about each cause."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Cause(StrEnum):
    FINISHED_STEP_RERAN = "finished-step-reran"
    RAN_AHEAD = "ran-ahead"
    REPEATED_BEFORE_PAUSE = "repeated-before-pause"
    STATE_DROPPED = "state-dropped"
    STATE_APPLIED_TWICE = "state-applied-twice"
    STATE_MIXED = "state-mixed"
    OUTPUT_LOST = "output-lost"
    WRITE_FAILURE_IGNORED = "write-failure-ignored"
    OTHER_ANSWER_USED = "other-answer-used"
    FORK_WENT_NOWHERE = "fork-went-nowhere"
    NO_FORK_CALL = "no-fork-call"
    INVALID_STORED = "invalid-stored"
    TORN_RECORD = "torn-record"
    ANSWER_REUSED = "answer-reused"
    ANSWERS_RACED = "answers-raced"
    ANSWER_MISDIRECTED = "answer-misdirected"
    RECOVERIES_DIFFER = "recoveries-differ"
    CANNOT_RESUME = "cannot-resume"
    STALE_LOCK = "stale-lock"
    STEPS_SKIPPED = "steps-skipped"
    ANSWER_LOST = "answer-lost"


HEADLINES = {
    Cause.FINISHED_STEP_RERAN: "A finished step runs again",
    Cause.RAN_AHEAD: "The run moves on before a step is stored, so a crash repeats that step",
    Cause.REPEATED_BEFORE_PAUSE: "Work before a pause, in the same step, runs again",
    Cause.STATE_DROPPED: "The resumed run has lost part of its state",
    Cause.STATE_APPLIED_TWICE: "A step's change to the state is applied twice",
    Cause.STATE_MIXED: "A step is given state that is not its own",
    Cause.OUTPUT_LOST: "A step is not handed the output of the step before it",
    Cause.WRITE_FAILURE_IGNORED: "The store fails and the run still reports success",
    Cause.OTHER_ANSWER_USED: "An answer is acted on with another answer's value",
    Cause.FORK_WENT_NOWHERE: "A fork never reaches the outcome of its answer",
    Cause.NO_FORK_CALL: "There is no way to ask for a new branch",
    Cause.INVALID_STORED: "State that breaks its schema is stored",
    Cause.TORN_RECORD: "A crash leaves an unreadable record in the store",
    Cause.ANSWER_REUSED: "A repeated answer is acted on again",
    Cause.ANSWERS_RACED: "Two answers at the same time are both acted on",
    Cause.ANSWER_MISDIRECTED: "A pause is passed with an answer that was not meant for it",
    Cause.RECOVERIES_DIFFER: "Two recoveries from the same store behave differently",
    Cause.CANNOT_RESUME: "The run cannot be resumed",
    Cause.STALE_LOCK: "A crash leaves a stale lock, and the run cannot be resumed",
    Cause.STEPS_SKIPPED: "The resumed run skips steps and reports success",
    Cause.ANSWER_LOST: "A crash loses an answer that the run had accepted",
}


@dataclass(frozen=True)
class Promise:
    """What a framework's documentation says about one cause, should it occur.

    `broken`: the page says that this does not happen. `documented`: it discloses that it does.
    A cause with no promise is one on which the docs are silent.
    """

    cause: Cause
    stance: Literal["broken", "documented"]
    url: str
    says: str
    """The page's claim in our own words, to follow "The docs say that"."""
