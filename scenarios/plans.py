"""What follows from a plan: the steps that should fire, and the features that it needs."""

from collections.abc import Iterator

from resume_conform.adapters.declaration import Feature
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step
from resume_conform.ledger.events import PlannedStep


def every_shape(plan: Plan) -> Iterator[Shape]:
    """In order, with each sub-workflow followed by the shapes inside it."""
    for shape in plan:
        yield shape
        if isinstance(shape, Nested):
            yield from every_shape(shape.plan)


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
            case Loop(turn_names=names):
                steps += [PlannedStep(n, sees + names[:i], may_see) for i, n in enumerate(names)]
            case Branch(chosen=chosen):
                steps.append(PlannedStep(chosen, sees, may_see))
            case Nested(plan=inner):
                steps += planned_steps(inner)
    return tuple(steps)


def features_of(plan: Plan) -> Iterator[Feature]:
    for shape in plan:
        match shape:
            case Step():
                if shape.takes_output:
                    yield Feature.STEP_OUTPUT
                if shape.repeats:
                    yield Feature.REPEATED_STEP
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
                inside = list(features_of(inner))
                yield from (Feature.NESTED, *inside)
                if Feature.PAUSE in inside:
                    yield Feature.NESTED_PAUSE
