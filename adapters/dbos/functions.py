"""Compiles a plan to a workflow of plain functions."""

from collections.abc import Callable
from functools import partial
from itertools import count

from dbos import DBOS

from resume_conform.adapters.dbos.records import ROUTER
from resume_conform.adapters.dbos.waits import PATIENCE_SECONDS, POLL_SECONDS, Waits
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step

Workflow = Callable[[], list[str]]


def register(name: str, plan: Plan, bodies: Bodies, waits: Waits) -> Workflow:
    children = {s.name: register(s.name, s.plan, bodies, waits) for s in plan if type(s) is Nested}

    def run(
        step: Step | Approval | Loop, trail: list[str], answers: dict[str, object] | None = None
    ) -> str:
        output = trail[-1] if isinstance(step, Step) and step.takes_output else None
        body = partial(bodies.run, step, trail, answers=answers, output=output)
        return DBOS.run_step({"name": step.name}, body)

    # A plain function runs its steps one at a time, so each sibling is a workflow of its own.
    @DBOS.workflow(name=f"{name}.sibling")
    def sibling(step_name: str, trail: list[str]) -> str:
        return run(Step(step_name), trail)

    @DBOS.workflow(name=name)
    def workflow() -> list[str]:
        trail: list[str] = []
        received = count()
        for shape in plan:
            match shape:
                case Step():
                    trail.append(run(shape, trail))
                case Approval(asks=asks, before=before):
                    if before:
                        trail.append(run(before, trail))
                    answers: dict[str, object] = {}
                    for ask in asks:
                        with waits.at(ask, None, next(received)):
                            answers[ask] = DBOS.recv(timeout_seconds=PATIENCE_SECONDS)
                    trail.append(run(shape, trail, answers))
                case Parallel(steps):
                    handles = [DBOS.start_workflow(sibling, s.name, trail[:]) for s in steps]
                    trail += [h.get_result(polling_interval_sec=POLL_SECONDS) for h in handles]
                case Loop():
                    while shape.goes_on(trail):
                        trail.append(run(shape, trail))
                case Branch(arms=arms):
                    chosen = DBOS.run_step({"name": ROUTER}, bodies.route, shape)
                    trail.append(run({arm.name: arm for arm in arms}[chosen], trail))
                case Nested():
                    child = DBOS.start_workflow(children[shape.name])
                    trail += child.get_result(polling_interval_sec=POLL_SECONDS)
        return trail

    return workflow
