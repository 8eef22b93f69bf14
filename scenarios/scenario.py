"""What a scenario is, and what follows from its data: its needs, its control, its steps."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from resume_conform.adapters.declaration import Feature
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step
from resume_conform.ledger.calls import Action, Call, Place
from resume_conform.ledger.events import PlannedStep

Schedule = tuple[Call, ...]


@dataclass(frozen=True)
class Survey:
    """What a run with no fault was seen to do. Sweeps take their points from it."""

    mutations: Mapping[str, tuple[str, ...]]
    """For each verb, the labels of its store mutations in order."""
    barriers: int
    seed: int


Sweep = Callable[[Survey], Mapping[str, Schedule]]


@dataclass(frozen=True)
class Scenario:
    name: str
    description: str
    plan: Plan
    schedules: Schedule | Mapping[str, Schedule] | Sweep
    """One schedule; several, each a named point; or a sweep that finds its own points."""
    properties: tuple[str, ...]
    needs: tuple[Feature, ...] = ()
    """Beyond what the plan and the schedules imply."""
    seeded: bool = False

    @property
    def is_sweep(self) -> bool:
        return callable(self.schedules)

    @property
    def fixed_points(self) -> dict[str | None, Schedule]:
        if isinstance(self.schedules, tuple):
            return {None: self.schedules}
        return {} if callable(self.schedules) else dict(self.schedules.items())

    @property
    def spans_releases(self) -> bool:
        return any(call.previous_release for calls in self.fixed_points.values() for call in calls)

    def features(self, schedule: Schedule = ()) -> Iterator[Feature]:
        yield from _plan_features(self.plan)
        yield from self.needs
        if self.is_sweep:
            yield Feature.DURABLE_STORE
        for call in schedule:
            yield from _call_features(call)


def control_schedule(plan: Plan) -> Schedule:
    """The plan with no fault: start it, and answer each pause once."""
    asks = [ask for step in planned_steps(plan) for ask in step.asks]
    return (Call("start"), *(Call("answer", ask, "yes") for ask in asks))


def planned_steps(plan: Plan) -> tuple[PlannedStep, ...]:
    steps: list[PlannedStep] = []
    for shape in plan:
        sees = tuple(step.name for step in steps if not step.before_pause)
        may_see = tuple(step.name for step in steps if step.before_pause)
        match shape:
            case Step(name, takes_output):
                source = sees[-1] if takes_output else None
                steps.append(PlannedStep(name, sees, may_see, takes_output_of=source))
            case Approval(name, asks, before):
                if before:
                    steps.append(PlannedStep(before.name, sees, may_see, before_pause=True))
                    may_see += (before.name,)
                steps.append(PlannedStep(name, sees, may_see, asks))
            case Parallel(siblings):
                for step in siblings:
                    others = tuple(other.name for other in siblings if other != step)
                    steps.append(PlannedStep(step.name, sees, may_see + others))
            case Loop(name, turns):
                names = tuple(f"{name}{turn + 1}" for turn in range(turns))
                steps += [PlannedStep(n, sees + names[:i], may_see) for i, n in enumerate(names)]
            case Branch(chosen=chosen):
                steps.append(PlannedStep(chosen, sees, may_see))
            case Nested(plan=inner):
                steps += planned_steps(inner)
    return tuple(steps)


def _plan_features(plan: Plan) -> Iterator[Feature]:
    for shape in plan:
        match shape:
            case Step(takes_output=True):
                yield Feature.STEP_OUTPUT
            case Approval(asks=asks, before=before):
                yield Feature.PAUSE
                if before:
                    yield Feature.EFFECT_BEFORE_PAUSE
                if len(asks) > 1:
                    yield Feature.TWO_PAUSES_IN_A_STEP
            case Parallel():
                yield Feature.PARALLEL
            case Loop():
                yield Feature.LOOP
            case Branch():
                yield Feature.BRANCH
            case Nested(plan=inner):
                inside = list(_plan_features(inner))
                yield from (Feature.NESTED, *inside)
                if Feature.PAUSE in inside:
                    yield Feature.NESTED_PAUSE


def _call_features(call: Call) -> Iterator[Feature]:
    if call.wrong_key:
        yield Feature.KEYED_ANSWERS
    if isinstance(call.value, int):
        yield Feature.TYPED_ANSWERS
    if not (fault := call.fault):
        return
    if fault.action is Action.KILL or fault.place is Place.STORE:
        yield Feature.DURABLE_STORE
    if fault.action is Action.KILL and fault.once_stored:
        yield Feature.MID_RUN_WRITES
    if fault.action is Action.RAISE and fault.place is not Place.STORE:
        yield Feature.RETRY_AFTER_ERROR
    if fault.action is Action.CORRUPT:
        yield Feature.STATE_SCHEMA
