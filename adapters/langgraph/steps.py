"""Runs one step of a plan and returns the tokens that it adds. Graph nodes and tasks share this."""

import inspect
from functools import partial
from typing import Any, cast

from langgraph.types import interrupt

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Loop, Step

Work = Step | Approval | Loop

# Older releases have no way to declare the type of an answer.
_TYPED: dict[str, Any] = (
    {"response_schema": str} if "response_schema" in inspect.signature(interrupt).parameters else {}
)


def run_step(bodies: Bodies, step: Work, trail: list[str], output: object = None) -> list[str]:
    run = partial(bodies.run, spoil=partial(trail.append, cast(str, None)))
    if not isinstance(step, Approval):
        return [run(step, trail, output=output)]
    tokens = [run(step.before, trail)] if step.before else []
    return [*tokens, run(step, [*trail, *tokens], answers=_ask(step))]


async def arun_step(
    bodies: Bodies, step: Work, trail: list[str], output: object = None
) -> list[str]:
    run = partial(bodies.arun, spoil=partial(trail.append, cast(str, None)))
    if not isinstance(step, Approval):
        return [await run(step, trail, output=output)]
    tokens = [await run(step.before, trail)] if step.before else []
    return [*tokens, await run(step, [*trail, *tokens], answers=_ask(step))]


def _ask(approval: Approval) -> dict[str, object]:
    return {name: interrupt(name, **_TYPED) for name in approval.asks}
