"""Schedules that are made from what a target was seen to do, one for each point."""

import random
from collections import Counter
from collections.abc import Iterator

from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.scenarios.scenario import Schedule, Survey

RANDOM_RUNS = 8
KILLS_PER_RANDOM_RUN = 4


def kill_at_each_mutation(survey: Survey) -> dict[str, Schedule]:
    return {
        name: (Call("start", fault=Fault(Action.KILL, Place.STORE, label, n)), Call("recover"))
        for name, label, n in _points(survey.mutations["start"])
    }


def race_at_each_mutation(survey: Survey) -> dict[str, Schedule]:
    racer = Call("answer", "approval", "yes")
    return {
        name: (
            Call("start"),
            Call(
                "answer",
                "approval",
                "yes",
                fault=Fault(Action.HOLD, Place.STORE, label, n, racer=racer),
            ),
        )
        for name, label, n in _points(survey.mutations["answer"])
    }


def random_kills(survey: Survey) -> dict[str, Schedule]:
    return {
        f"run.{run}": _random_schedule(random.Random(f"{survey.seed}.{run}"), survey.barriers)
        for run in range(1, RANDOM_RUNS + 1)
    }


def _random_schedule(dice: random.Random, barriers: int) -> Schedule:
    first = Call("start", fault=Fault(Action.KILL, occurrence=dice.randint(1, barriers)))
    # A recovery has less left to do, so its kill is drawn from fewer barriers, and may still miss.
    later = [
        Fault(Action.KILL, occurrence=dice.randint(1, barriers // 2 + 1), optional=True)
        for _ in range(KILLS_PER_RANDOM_RUN - 1)
    ]
    return (first, *(Call("recover", fault=f, if_unfinished=True) for f in [*later, None]))


def _points(labels: tuple[str, ...]) -> Iterator[tuple[str, str, int]]:
    # Background writers change the order from run to run, but not how often each label occurs.
    seen = Counter[str]()
    for label in labels:
        seen[label] += 1
        yield f"{label}.{seen[label]}", label, seen[label]
