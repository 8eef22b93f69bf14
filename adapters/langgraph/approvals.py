"""A gate's work, which is the same in a graph node and in a task."""

import inspect
from collections.abc import Sequence
from typing import Any

from langgraph.types import interrupt

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval

# Older releases have no way to declare the type of an answer.
_TYPED: dict[str, Any] = (
    {"response_schema": str} if "response_schema" in inspect.signature(interrupt).parameters else {}
)


def run_gate(bodies: Bodies, gate: Approval, trail: Sequence[object]) -> list[str]:
    tokens = [bodies.run(gate.before, trail)] if gate.before else []
    return [*tokens, bodies.run(gate, [*trail, *tokens], answers=_ask(gate))]


async def arun_gate(bodies: Bodies, gate: Approval, trail: Sequence[object]) -> list[str]:
    tokens = [await bodies.arun(gate.before, trail)] if gate.before else []
    return [*tokens, await bodies.arun(gate, [*trail, *tokens], answers=_ask(gate))]


def _ask(gate: Approval) -> dict[str, object]:
    return {name: interrupt(name, **_TYPED) for name in gate.asks}
