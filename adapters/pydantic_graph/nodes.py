"""A plan as pydantic-graph nodes: one class for each kind of node, and a field for which one."""

from __future__ import annotations

from dataclasses import dataclass, field

from pydantic_graph import BaseNode, End, GraphRunContext

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Plan, Step


@dataclass
class State:
    trail: list[str] = field(default_factory=list)


class Workflow:
    """The graph's `deps`, which are not stored: the step bodies, and what follows what."""

    def __init__(self, plan: Plan, bodies: Bodies) -> None:
        self.bodies = bodies
        self.steps: dict[str, Step] = {}
        self.loops: dict[str, Loop] = {}
        self.branches: dict[str, Branch] = {}
        self.gates: dict[str, Approval] = {}
        self._first = plan[0]
        self._successors: dict[str, object] = {}
        for shape, successor in zip(plan, (*plan[1:], None), strict=True):
            match shape:
                case Step():
                    self.steps[shape.name] = shape
                case Loop():
                    self.loops[shape.name] = shape
                case Approval(asks=(_,), before=None):
                    self.gates[shape.name] = shape
                case Branch():
                    self.branches[shape.name] = shape
                    for arm in shape.arms:
                        self.steps[arm.name] = arm
                        self._successors[arm.name] = successor
                case _:
                    raise NotImplementedError(f"pydantic-graph cannot express {shape}")
            self._successors[shape.name] = successor

    def first(self) -> Work:
        assert isinstance(self._first, Step)
        return Work(self._first.name)

    def after(self, name: str, output: str) -> Next:
        match self._successors[name]:
            case Step(name=step, takes_output=takes_output):
                return Work(step, output if takes_output else None)
            case Loop(name=loop):
                return Turn(loop)
            case Branch(name=branch):
                return Route(branch)
            case Approval(name=gate):
                return Wait(gate)
        return End(None)

    def gate_asking(self, pause: str) -> str:
        return next(gate.name for gate in self.gates.values() if pause in gate.asks)


Node = BaseNode[State, Workflow, None]
Context = GraphRunContext[State, Workflow]


@dataclass
class Work(Node):
    name: str
    output: str | None = None
    """A node hands a value on as a field of the node that it returns."""

    async def run(self, ctx: Context) -> Next:
        trail = ctx.state.trail
        token = await ctx.deps.bodies.arun(
            ctx.deps.steps[self.name], trail, output=self.output, write=trail.append
        )
        return ctx.deps.after(self.name, token)


@dataclass
class Turn(Node):
    name: str

    async def run(self, ctx: Context) -> Next:
        loop, trail = ctx.deps.loops[self.name], ctx.state.trail
        token = await ctx.deps.bodies.arun(loop, trail, write=trail.append)
        return Turn(self.name) if loop.goes_on(trail) else ctx.deps.after(self.name, token)


@dataclass
class Route(Node):
    name: str

    async def run(self, ctx: Context) -> Work:
        return Work(await ctx.deps.bodies.aroute(ctx.deps.branches[self.name]))


@dataclass
class Wait(Node):
    """The marker at which the driver stops. An answer goes on with an `Act` in its place."""

    name: str

    async def run(self, ctx: Context) -> Wait:
        # Only a recovery with no answer runs this. It has claimed the marker, so ask again.
        return Wait(self.name)


@dataclass
class Act(Node):
    name: str
    answer: str

    async def run(self, ctx: Context) -> Next:
        gate, trail = ctx.deps.gates[self.name], ctx.state.trail
        token = await ctx.deps.bodies.arun(
            gate, trail, answers={gate.asks[0]: self.answer}, write=trail.append
        )
        return ctx.deps.after(self.name, token)


Next = Work | Turn | Route | Wait | End[None]
NODES = (Work, Turn, Route, Wait, Act)
