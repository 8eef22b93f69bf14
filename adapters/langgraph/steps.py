"""Runs one step of a plan and returns the tokens that it adds. Graph nodes and tasks share this."""

import inspect
from typing import Any

from langgraph.types import interrupt

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Loop, Step

Work = Step | Approval | Loop

# Older releases have no way to declare the type of an answer.
_TYPED: dict[str, Any] = (
    {"response_schema": str} if "response_schema" in inspect.signature(interrupt).parameters else {}
)


def run_step(bodies: Bodies, step: Work, trail: list[str], output: object = None) -> list[str]:
    if not isinstance(step, Approval):
        return [bodies.run(step, trail, output=output)]
    tokens = [bodies.run(step.before, trail)] if step.before else []
    return [*tokens, bodies.run(step, [*trail, *tokens], answers=_ask(step))]


async def arun_step(
    bodies: Bodies, step: Work, trail: list[str], output: object = None
) -> list[str]:
    if not isinstance(step, Approval):
        return [await bodies.arun(step, trail, output=output)]
    tokens = [await bodies.arun(step.before, trail)] if step.before else []
    return [*tokens, await bodies.arun(step, [*trail, *tokens], answers=_ask(step))]


def _ask(approval: Approval) -> dict[str, object]:
    return {name: interrupt(name, **_TYPED) for name in approval.asks}
