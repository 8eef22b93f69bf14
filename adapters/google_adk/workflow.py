"""Compiles a plan to a Workflow: one function node for each step."""

from collections.abc import AsyncGenerator
from typing import Any

from google.adk.agents.context import Context
from google.adk.events import Event, EventActions, RequestInput
from google.adk.workflow import START, BaseNode, Edge, FunctionNode, JoinNode, Workflow

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.google_adk.state import TRAIL, Trail, state_schema, with_trails
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step


def compile_workflow(name: str, plan: Plan, bodies: Bodies) -> Workflow:
    edges = _Graph(plan, bodies, TRAIL).edges
    return Workflow(name=name, edges=[*edges], state_schema=state_schema(plan))


class _Graph:
    def __init__(self, plan: Plan, bodies: Bodies, key: str) -> None:
        self.edges: list[Edge] = []
        self._bodies = bodies
        self._ends: list[BaseNode] = [START]
        self._route: str | None = None
        for shape, trail in with_trails(plan, key):
            match shape:
                case Step():
                    self._then(self._step(shape, trail))
                case Approval(asks=[_]):
                    self._then(self._question(shape, trail))
                    self._then(self._gated_step(shape, trail))
                case Approval():
                    self._then(self._asking_step(shape, trail))
                case Parallel(steps):
                    self._then(*(self._step(step, trail.for_sibling(step)) for step in steps))
                    self._then(JoinNode(name=f"after_{steps[0].name}"))
                case Loop():
                    self._then(turn := self._turn(shape, trail))
                    self.edges.append(Edge(from_node=turn, to_node=turn, route="again"))
                    self._route = "onward"
                case Branch(arms=arms):
                    self._then(router := self._router(shape))
                    self._ends = [self._step(arm, trail) for arm in arms]
                    self.edges += [
                        Edge(from_node=router, to_node=n, route=n.name) for n in self._ends
                    ]
                case Nested(name, inner):
                    self._then(Workflow(name=name, edges=[*_Graph(inner, bodies, name).edges]))

    def _then(self, *nodes: BaseNode) -> None:
        self.edges += [
            Edge(from_node=end, to_node=node, route=self._route)
            for end in self._ends
            for node in nodes
        ]
        self._ends, self._route = list(nodes), None

    def _step(self, step: Step, trail: Trail) -> BaseNode:
        async def run(ctx: Context, node_input: Any) -> str:
            output = node_input if step.takes_output else None
            return await trail.run(self._bodies, step, ctx, output=output)

        return FunctionNode(func=run, name=step.name)

    def _question(self, gate: Approval, trail: Trail) -> BaseNode:
        """By default a node that has paused is not run again: its answer is its output."""

        async def ask(ctx: Context) -> AsyncGenerator[RequestInput, None]:
            if gate.before:
                await trail.run(self._bodies, gate.before, ctx)
            yield RequestInput(message=gate.asks[0], response_schema=str)

        return FunctionNode(func=ask, name=f"ask_{gate.name}")

    def _gated_step(self, gate: Approval, trail: Trail) -> BaseNode:
        async def run(ctx: Context, node_input: Any) -> str:
            return await trail.run(self._bodies, gate, ctx, answers={gate.asks[0]: node_input})

        return FunctionNode(func=run, name=gate.name)

    def _asking_step(self, gate: Approval, trail: Trail) -> BaseNode:
        """Only a node that is run again for each answer can pause more than once."""

        async def run(ctx: Context) -> AsyncGenerator[Any, None]:
            if gate.before:
                await trail.run(self._bodies, gate.before, ctx)
            for ask in gate.asks:
                if ask not in ctx.resume_inputs:
                    yield RequestInput(interrupt_id=ask, message=ask, response_schema=str)
                    return
            answers = {ask: ctx.resume_inputs[ask] for ask in gate.asks}
            yield await trail.run(self._bodies, gate, ctx, answers=answers)

        return FunctionNode(func=run, name=gate.name, rerun_on_resume=True)

    def _turn(self, loop: Loop, trail: Trail) -> BaseNode:
        async def run(ctx: Context) -> Event:
            token = await trail.run(self._bodies, loop, ctx)
            route = "again" if loop.goes_on(trail.read(ctx)) else "onward"
            return Event(output=token, actions=EventActions(route=route))

        return FunctionNode(func=run, name=loop.name)

    def _router(self, branch: Branch) -> BaseNode:
        async def route() -> Event:
            return Event(actions=EventActions(route=await self._bodies.aroute(branch)))

        return FunctionNode(func=route, name=branch.name)
