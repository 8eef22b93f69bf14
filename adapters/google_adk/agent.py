"""Compiles a plan to an LlmAgent: one tool for each step, and a sub-agent for a sub-workflow."""

from collections.abc import Callable
from typing import Any

from google.adk.agents.llm_agent import LlmAgent
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext

from resume_conform.adapters.common import shapes_of
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.google_adk.model import WAITING, ScriptedModel
from resume_conform.adapters.google_adk.state import (
    TRAIL,
    Trail,
    own_key,
    state_schema,
    with_trails,
)
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step


def compile_agent(name: str, plan: Plan, bodies: Bodies) -> LlmAgent:
    return _agent(name, plan, bodies, TRAIL, state_schema=state_schema(plan))


def _agent(name: str, plan: Plan, bodies: Bodies, key: str, **options: Any) -> LlmAgent:
    tools: list[FunctionTool] = []
    children: list[LlmAgent] = []
    for shape, trail in with_trails(plan, key):
        match shape:
            case Step() | Loop():
                tools.append(_step(shape, trail, bodies))
            case Approval():
                tools.append(_approval(shape, trail, bodies))
            case Parallel(steps):
                tools += [_step(step, trail.for_sibling(step), bodies) for step in steps]
            case Branch(arms=arms):
                tools += [_router(shape, bodies), *(_step(arm, trail, bodies) for arm in arms)]
            case Nested(child, inner):
                # The docs rule out human input in a single-turn agent.
                mode = "task" if shapes_of(inner, Approval) else "single_turn"
                children.append(_agent(child, inner, bodies, own_key(shape), mode=mode))
    model = ScriptedModel(plan=plan)
    return LlmAgent(name=name, model=model, tools=[*tools], sub_agents=[*children], **options)


def _step(step: Step | Loop, trail: Trail, bodies: Bodies) -> FunctionTool:
    async def run(tool_context: ToolContext, output: str | None = None) -> dict[str, str]:
        return {"result": await trail.run(bodies, step, tool_context, output=output)}

    return _tool(step.name, run)


def _approval(approval: Approval, trail: Trail, bodies: Bodies) -> FunctionTool:
    (ask,) = approval.asks

    async def run(tool_context: ToolContext) -> dict[str, str]:
        if approval.before:
            await trail.run(bodies, approval.before, tool_context)
        if not (confirmation := tool_context.tool_confirmation):
            tool_context.request_confirmation(hint=ask)
            return WAITING
        answers = {ask: confirmation.payload}
        return {"result": await trail.run(bodies, approval, tool_context, answers=answers)}

    return _tool(approval.name, run)


def _router(branch: Branch, bodies: Bodies) -> FunctionTool:
    async def route() -> dict[str, str]:
        return {"result": await bodies.aroute(branch)}

    return _tool(branch.name, route)


def _tool(name: str, function: Callable[..., Any]) -> FunctionTool:
    function.__name__ = name
    return FunctionTool(function)
