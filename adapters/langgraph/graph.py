"""Compiles a plan to a StateGraph: one node for each step."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.langgraph.approvals import arun_gate, run_gate
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step

Update = dict[str, list[str]]
Link = Callable[[str], object]
"""Leads from the part of the graph built so far to the node with this name."""


class State(BaseModel):
    """A pydantic model, because LangGraph validates no other kind of schema."""

    trail: Annotated[list[str], operator.add]


@dataclass(frozen=True)
class Nodes:
    """Makes the functions that LangGraph calls, for `invoke`."""

    bodies: Bodies

    def step(self, step: Step | Loop) -> Callable[..., Any]:
        def node(state: State) -> Update:
            return {"trail": [self.bodies.run(step, state.trail)]}

        return node

    def gate(self, gate: Approval) -> Callable[..., Any]:
        def node(state: State) -> Update:
            return {"trail": run_gate(self.bodies, gate, state.trail)}

        return node

    def subgraph(self, child: Pregel[Any, Any, Any, Any]) -> Callable[..., Any]:
        # Added as a node itself, the child would hand the parent's entries back to the reducer.
        def node(state: State) -> Update:
            return {"trail": child.invoke({"trail": []})["trail"]}

        return node

    def router(self, branch: Branch) -> Callable[..., Any]:
        def route(state: State) -> str:
            return self.bodies.route(branch)

        return route


class AsyncNodes(Nodes):
    """The same for `ainvoke`."""

    def step(self, step: Step | Loop) -> Callable[..., Any]:
        async def node(state: State) -> Update:
            return {"trail": [await self.bodies.arun(step, state.trail)]}

        return node

    def gate(self, gate: Approval) -> Callable[..., Any]:
        async def node(state: State) -> Update:
            return {"trail": await arun_gate(self.bodies, gate, state.trail)}

        return node

    def subgraph(self, child: Pregel[Any, Any, Any, Any]) -> Callable[..., Any]:
        async def node(state: State) -> Update:
            return {"trail": (await child.ainvoke({"trail": []}))["trail"]}

        return node

    def router(self, branch: Branch) -> Callable[..., Any]:
        async def route(state: State) -> str:
            return await self.bodies.aroute(branch)

        return route


def compile_graph(
    plan: Plan, nodes: Nodes, saver: BaseCheckpointSaver[Any] | None
) -> Pregel[Any, Any, Any, Any]:
    """With no saver, the graph is a subgraph and inherits its parent's."""
    graph = StateGraph(State)

    def after_each(*names: str) -> Link:
        return lambda target: [graph.add_edge(name, target) for name in names]

    def after_all(*names: str) -> Link:
        return lambda target: graph.add_edge(list(names), target)

    def after_last_turn(loop: Loop) -> Link:
        return lambda target: graph.add_conditional_edges(
            loop.name, lambda state: loop.goes_on(state.trail), {True: loop.name, False: target}
        )

    def add_steps(steps: tuple[Step, ...]) -> list[str]:
        for step in steps:
            graph.add_node(step.name, nodes.step(step))
        return [step.name for step in steps]

    link, previous = after_each(START), START
    for shape in plan:
        if isinstance(shape, Parallel):
            siblings = add_steps(shape.steps)
            for name in siblings:
                link(name)
            link = after_all(*siblings)
        elif isinstance(shape, Branch):
            arms = add_steps(shape.arms)
            graph.add_conditional_edges(previous, nodes.router(shape), arms)
            link = after_each(*arms)
        else:
            graph.add_node(shape.name, _node(shape, nodes))
            link(shape.name)
            link = after_last_turn(shape) if isinstance(shape, Loop) else after_each(shape.name)
            previous = shape.name
    link(END)
    return graph.compile(checkpointer=saver)


def _node(shape: Step | Loop | Approval | Nested, nodes: Nodes) -> Callable[..., Any]:
    if isinstance(shape, Approval):
        return nodes.gate(shape)
    if isinstance(shape, Nested):
        return nodes.subgraph(compile_graph(shape.plan, nodes, None))
    return nodes.step(shape)
