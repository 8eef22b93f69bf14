"""Compiles a plan to an `@entrypoint`: one `@task` for each step, and Python for the rest.

Every task returns the list of tokens that it adds to the trail.
"""

import asyncio
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.func import entrypoint, task
from langgraph.pregel import Pregel

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.langgraph.approvals import arun_gate, run_gate
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step

Trail = list[str]
State = dict[str, Trail]


def compile_entrypoint(
    plan: Plan, bodies: Bodies, saver: BaseCheckpointSaver[Any] | None
) -> Pregel[Any, Any, Any, Any]:
    """With no saver, the entrypoint is a child and inherits its parent's."""

    @task
    def work(step: Step | Approval | Loop, trail: Trail) -> Trail:
        if isinstance(step, Approval):
            return run_gate(bodies, step, trail)
        return [bodies.run(step, trail, output=_output(step, trail))]

    @entrypoint(checkpointer=saver)
    def workflow(state: State) -> State:
        trail = state["trail"]
        for shape in plan:
            match shape:
                case Step() | Approval():
                    trail = trail + work(shape, trail).result()
                case Parallel():
                    futures = [work(step, trail) for step in shape.steps]
                    trail = trail + [token for future in futures for token in future.result()]
                case Loop():
                    while shape.goes_on(trail):
                        trail = trail + work(shape, trail).result()
                case Branch():
                    trail = trail + work(_arm(shape, bodies.route(shape)), trail).result()
                case Nested():
                    child = compile_entrypoint(shape.plan, bodies, None)
                    trail = trail + child.invoke({"trail": []})["trail"]
        return {"trail": trail}

    return workflow


def compile_async_entrypoint(
    plan: Plan, bodies: Bodies, saver: BaseCheckpointSaver[Any] | None
) -> Pregel[Any, Any, Any, Any]:
    @task
    async def work(step: Step | Approval | Loop, trail: Trail) -> Trail:
        if isinstance(step, Approval):
            return await arun_gate(bodies, step, trail)
        return [await bodies.arun(step, trail, output=_output(step, trail))]

    @entrypoint(checkpointer=saver)
    async def workflow(state: State) -> State:
        trail = state["trail"]
        for shape in plan:
            match shape:
                case Step() | Approval():
                    trail = trail + await work(shape, trail)
                case Parallel():
                    results = await asyncio.gather(*(work(step, trail) for step in shape.steps))
                    trail = trail + [token for result in results for token in result]
                case Loop():
                    while shape.goes_on(trail):
                        trail = trail + await work(shape, trail)
                case Branch():
                    trail = trail + await work(_arm(shape, await bodies.aroute(shape)), trail)
                case Nested():
                    child = compile_async_entrypoint(shape.plan, bodies, None)
                    trail = trail + (await child.ainvoke({"trail": []}))["trail"]
        return {"trail": trail}

    return workflow


def _output(step: Step | Loop, trail: Trail) -> str | None:
    """The entrypoint builds the trail from task results, so its end is the last of those."""
    return trail[-1] if isinstance(step, Step) and step.takes_output else None


def _arm(branch: Branch, name: str) -> Step:
    return next(arm for arm in branch.arms if arm.name == name)
