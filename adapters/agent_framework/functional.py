"""A plan as a functional workflow, and what its checkpoints hold."""

import asyncio
from collections.abc import Iterator
from contextvars import ContextVar

from agent_framework import (
    CheckpointStorage,
    FunctionalWorkflow,
    RunContext,
    WorkflowCheckpoint,
    step,
    workflow,
)

from resume_conform.adapters.agent_framework.executors import Question
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step

# A step's result is cached under its code and arguments, so steps take plain data and close over
# nothing. They find their shape and their body here.
_scope: ContextVar[tuple[dict[str, Shape], Bodies]] = ContextVar("scope")


def build(
    name: str, plan: Plan, bodies: Bodies, storage: CheckpointStorage | None
) -> FunctionalWorkflow:
    async def main(trail: list[str]) -> list[str]:
        _scope.set((dict(_by_name(plan)), bodies))
        return await _play(plan, trail)

    return workflow(name=name)(main).build(checkpoint_storage=storage)


def _by_name(plan: Plan) -> Iterator[tuple[str, Shape]]:
    for shape in plan:
        match shape:
            case Parallel(steps=inner) | Branch(arms=inner):
                yield from _by_name(inner)
            case Nested():
                yield shape.name, shape
                yield from _by_name(shape.plan)
            case _:
                yield shape.name, shape


async def _play(plan: Plan, trail: list[str]) -> list[str]:
    """Each step returns the tokens that it adds."""
    _, bodies = _scope.get()
    added: list[str] = []
    for shape in plan:
        match shape:
            case Step():
                added = await _work(shape.name, trail, added[-1] if shape.takes_output else None)
            case Approval():
                added = await _gate(shape.name, trail)
            case Loop():
                added = []
                while shape.goes_on(added):
                    added = added + await _work(shape.name, trail + added)
            case Parallel():
                results = await asyncio.gather(*(_work(s.name, trail) for s in shape.steps))
                added = [token for result in results for token in result]
            case Branch():
                added = await _work(await bodies.aroute(shape), trail)
            case Nested():
                added = await _nested(shape.name)
        trail = trail + added
    return trail


@step
async def _work(name: str, trail: list[str], output: str | None = None) -> list[str]:
    shapes, bodies = _scope.get()
    shape = shapes[name]
    assert isinstance(shape, Step | Loop)
    return [await bodies.arun(shape, trail, output=output)]


@step
async def _gate(name: str, trail: list[str], ctx: RunContext) -> list[str]:
    shapes, bodies = _scope.get()
    gate = shapes[name]
    assert isinstance(gate, Approval)
    added = [await bodies.arun(gate.before, trail)] if gate.before else []
    answers: dict[str, str] = {}
    for pause in gate.asks:
        answers[pause] = await ctx.request_info(Question(pause, dict(answers)), str)
    return [*added, await bodies.arun(gate, trail + added, answers=answers)]


@step
async def _nested(name: str) -> list[str]:
    shapes, _ = _scope.get()
    nested = shapes[name]
    assert isinstance(nested, Nested)
    return await _play(nested.plan, [])


def tokens(checkpoint: WorkflowCheckpoint) -> list[object]:
    results = checkpoint.state.get("_step_cache", {}).values()
    return list(dict.fromkeys(token for result in results for token in result))
