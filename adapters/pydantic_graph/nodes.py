"""A plan as pydantic-graph nodes: one class for each kind of node, and a field for which one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from pydantic_graph import BaseNode, End, GraphRunContext

from resume_conform.adapters.common import output_for, shapes_of
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Plan, Shape, Step


@dataclass
class State:
    trail: list[str] = field(default_factory=list)

    def spoil(self) -> None:
        self.trail = [*self.trail, cast(str, None)]


class Workflow:
    """The graph's `deps`, which are not stored: the step bodies, and what follows what."""

    def __init__(self, plan: Plan, bodies: Bodies) -> None:
        self.bodies = bodies
        self.steps = shapes_of(plan, Step)
        self.loops = shapes_of(plan, Loop)
        self.branches = shapes_of(plan, Branch)
        self.approvals = shapes_of(plan, Approval)
        assert isinstance(plan[0], Step)
        self.first = Work(plan[0].name)
        self._successors: dict[str, Shape | None] = {}
        for shape, successor in zip(plan, (*plan[1:], None), strict=True):
            match shape:
                case Step() | Loop() | Approval(asks=(_,), before=None):
                    self._successors[shape.name] = successor
                case Branch():
                    self._successors |= {arm.name: successor for arm in shape.arms}
                case _:
                    raise NotImplementedError(f"pydantic-graph cannot express {shape}")

    def after(self, name: str, output: str) -> Next:
        match successor := self._successors[name]:
            case Step() | Loop():
                return Work(successor.name, output_for(successor, [output]))
            case Branch():
                return Route(successor.name)
            case Approval():
                return Wait(successor.name)
        return End(None)


Node = BaseNode[State, Workflow, None]
Context = GraphRunContext[State, Workflow]


@dataclass
class Work(Node):
    """Runs a step, or one turn of a loop."""

    name: str
    output: str | None = None
    """A node hands a value on as a field of the node that it returns."""

    async def run(self, ctx: Context) -> Next:
        step, trail = (ctx.deps.steps | ctx.deps.loops)[self.name], ctx.state.trail
        token = await ctx.deps.bodies.arun(
            step, trail, output=self.output, write=trail.append, spoil=ctx.state.spoil
        )
        if isinstance(step, Loop) and step.goes_on(trail):
            return Work(self.name)
        return ctx.deps.after(self.name, token)


@dataclass
class Route(Node):
    name: str

    async def run(self, ctx: Context) -> Work:
        return Work(await ctx.deps.bodies.aroute(ctx.deps.branches[self.name]))


@dataclass
class Wait(Node):
    """The marker at which the driver stops. An answer runs an `Act` in its place."""

    name: str

    async def run(self, ctx: Context) -> Wait:
        # Only a recovery with no answer runs this. Loading used up the marker, so store a new one.
        return Wait(self.name)


@dataclass
class Act(Node):
    name: str
    answer: str

    async def run(self, ctx: Context) -> Next:
        approval, trail = ctx.deps.approvals[self.name], ctx.state.trail
        answers = {approval.asks[0]: self.answer}
        token = await ctx.deps.bodies.arun(
            approval, trail, answers=answers, write=trail.append, spoil=ctx.state.spoil
        )
        return ctx.deps.after(self.name, token)


Next = Work | Route | Wait | End[None]
NODES = (Work, Route, Wait, Act)
