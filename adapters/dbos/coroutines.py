"""Compiles a plan to a workflow of coroutines, with a topic for each pause."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from dbos import DBOS

from resume_conform.adapters.dbos.records import ROUTER
from resume_conform.adapters.dbos.waits import PATIENCE_SECONDS, POLL_SECONDS, Waits
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step

Workflow = Callable[[], Coroutine[Any, Any, list[str]]]


def register(name: str, plan: Plan, bodies: Bodies, waits: Waits) -> Workflow:
    children = {s.name: register(s.name, s.plan, bodies, waits) for s in plan if type(s) is Nested}

    def run(
        step: Step | Approval | Loop, trail: list[str], answers: dict[str, object] | None = None
    ) -> Coroutine[Any, Any, str]:
        output = trail[-1] if isinstance(step, Step) and step.takes_output else None
        return DBOS.run_step_async(
            {"name": step.name}, bodies.arun, step, trail, answers=answers, output=output
        )

    @DBOS.workflow(name=name)
    async def workflow() -> list[str]:
        trail: list[str] = []
        received = count()
        for shape in plan:
            match shape:
                case Step():
                    trail.append(await run(shape, trail))
                case Approval(asks=asks, before=before):
                    if before:
                        trail.append(await run(before, trail))
                    answers: dict[str, object] = {}
                    for ask in asks:
                        with waits.at(ask, ask, next(received)):
                            answers[ask] = await DBOS.recv_async(ask, PATIENCE_SECONDS)
                    trail.append(await run(shape, trail, answers))
                case Parallel(steps):
                    siblings = [run(step, trail[:]) for step in steps]
                    for result in await asyncio.gather(*siblings, return_exceptions=True):
                        if isinstance(result, BaseException):
                            raise result
                        trail.append(result)
                case Loop():
                    while shape.goes_on(trail):
                        trail.append(await run(shape, trail))
                case Branch(arms=arms):
                    chosen = await DBOS.run_step_async({"name": ROUTER}, bodies.aroute, shape)
                    trail.append(await run({arm.name: arm for arm in arms}[chosen], trail))
                case Nested():
                    child = await DBOS.start_workflow_async(children[shape.name])
                    trail += await child.get_result(polling_interval_sec=POLL_SECONDS)
        return trail

    return workflow
