"""Compiles a plan to a team that stops after every turn, which is when it may be saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from autogen_agentchat.conditions import HandoffTermination, SourceMatchTermination
from autogen_agentchat.teams import (
    BaseGroupChat,
    DiGraphBuilder,
    DiGraphEdge,
    GraphFlow,
    RoundRobinGroupChat,
)

from resume_conform.adapters.autogen.agents import (
    LoopAgent,
    RouterAgent,
    ScriptedAgent,
    StepAgent,
    agents_in_turn,
)
from resume_conform.adapters.autogen.thread import AGAIN, ENOUGH, USER
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Parallel, Plan, Shape, Step

# Since 0.6.2 the edges say when their target is ready. Before that the node did.
_EDGES_ACTIVATE = "activation_group" in DiGraphEdge.model_fields


def round_robin(plan: Plan, bodies: Bodies) -> BaseGroupChat:
    agents: list[ScriptedAgent] = []
    for shape in plan:
        if not isinstance(shape, Step | Approval):
            raise NotImplementedError(f"a round-robin team cannot express {shape}")
        agents += agents_in_turn(shape, bodies)
    # A round robin has no end of its own.
    last_has_spoken = SourceMatchTermination([agents[-1].name])
    return RoundRobinGroupChat(
        [*agents], termination_condition=HandoffTermination(USER) | last_has_spoken, max_turns=1
    )


def graphflow(plan: Plan, bodies: Bodies) -> BaseGroupChat:
    graph = _Graph(bodies)
    exits = _Exits(())
    for shape in plan:
        exits = graph.add(shape, exits)
    return GraphFlow(
        graph.builder.get_participants(),
        graph.builder.build(),
        termination_condition=HandoffTermination(USER),
        max_turns=1,
    )


TEAMS: Mapping[str, Callable[[Plan, Bodies], BaseGroupChat]] = {
    "round-robin": round_robin,
    "graphflow": graphflow,
}


@dataclass(frozen=True)
class _Exits:
    """The edges that lead out of a shape, waiting for their target."""

    sources: tuple[str, ...]
    condition: str | None = None
    one_is_enough: bool = False


class _Graph:
    def __init__(self, bodies: Bodies) -> None:
        self.builder = DiGraphBuilder()
        self._bodies = bodies

    def add(self, shape: Shape, entry: _Exits) -> _Exits:
        match shape:
            case Step() | Approval():
                for agent in agents_in_turn(shape, self._bodies):
                    entry = _Exits((self._node(agent, entry),))
                return entry
            case Parallel(steps=steps):
                return _Exits(tuple(self._step(step, entry) for step in steps))
            case Branch(arms=arms):
                router = (self._node(RouterAgent(shape, self._bodies), entry),)
                ends = [self._step(arm, _Exits(router, RouterAgent.cue(arm.name))) for arm in arms]
                return _Exits(tuple(ends), one_is_enough=True)
            case Loop():
                name = self._node(LoopAgent(shape, self._bodies), entry)
                self._back_edge(name)
                return _Exits((name,), ENOUGH)
        raise NotImplementedError(f"a GraphFlow cannot express {shape}")

    def _step(self, step: Step, entry: _Exits) -> str:
        return self._node(StepAgent(step, self._bodies), entry)

    def _node(self, agent: ScriptedAgent, entry: _Exits) -> str:
        self.builder.add_node(agent, activation="any" if entry.one_is_enough else "all")
        for source in entry.sources:
            if entry.one_is_enough and _EDGES_ACTIVATE:
                self.builder.add_edge(source, agent, entry.condition, activation_condition="any")
            else:
                self.builder.add_edge(source, agent, entry.condition)
        return agent.name

    def _back_edge(self, name: str) -> None:
        """Left to the defaults, the node would wait for this edge before its first turn."""
        if _EDGES_ACTIVATE:
            self.builder.add_edge(name, name, AGAIN, activation_group="again")
        else:
            self.builder.add_edge(name, name, AGAIN)
            self.builder.nodes[name].activation = "any"
