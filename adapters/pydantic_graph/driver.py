"""The documented calls that start, recover, answer and read a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_graph import End
from pydantic_graph.graph import Graph, GraphRun
from pydantic_graph.persistence import NodeSnapshot, Snapshot
from pydantic_graph.persistence.file import FileStatePersistence

from resume_conform.adapters.driver import Answer, Outcome, Pause, Setup, Stored
from resume_conform.adapters.pydantic_graph.nodes import (
    NODES,
    Act,
    State,
    Turn,
    Wait,
    Work,
    Workflow,
)


@dataclass
class UncheckedState:
    trail: list[Any]


GRAPH = Graph[State, Workflow, None](nodes=NODES, name="plan", state_type=State)
# Never run. Its types let load_all() show a state that the real graph's types reject.
UNCHECKED = Graph[Any, Workflow, None](nodes=NODES, name="unchecked", state_type=UncheckedState)

# Load once, before the fork, what every worker would load at its first write. No file is touched.
FileStatePersistence[State, None](Path()).set_graph_types(GRAPH)
for module in ("anyio._backends._asyncio", "anyio._core._fileio", "concurrent.futures.thread"):
    import_module(module)


class FileDriver:
    def __init__(self, setup: Setup) -> None:
        self._file = setup.store / "run.json"
        self._workflow = Workflow(setup.plan, setup.bodies)

    async def start(self) -> Outcome:
        async with GRAPH.iter(
            self._workflow.first(), state=State(), deps=self._workflow, persistence=self._open()
        ) as run:
            return await self._drive(run)

    async def recover(self) -> Outcome:
        async with GRAPH.iter_from_persistence(self._open(), deps=self._workflow) as run:
            return await self._drive(run)

    async def answer(self, answer: Answer) -> Outcome:
        persistence = self._open()
        snapshot = await persistence.load_next()
        if snapshot is None:
            return Outcome("refused", detail="load_next() returned None")
        # As in the documented recipe, whatever was loaded gets the answer, unchecked.
        if isinstance(snapshot.node, Wait):
            gate = snapshot.node.name
        else:
            gate = self._workflow.gate_asking(answer.pause.name)
        async with GRAPH.iter(
            Act(gate, answer.value),
            state=snapshot.state,
            deps=self._workflow,
            persistence=persistence,
        ) as run:
            return await self._drive(run)

    async def inspect(self) -> Stored:
        damage = None
        try:
            snapshots = await self._open().load_all()
        except ValidationError as error:
            damage = str(error)
            try:
                snapshots = await self._open(UNCHECKED).load_all()
            except ValidationError:
                return Stored(exists=True, damage=damage)
        if not snapshots:
            return Stored(exists=False)
        return Stored(True, snapshots[-1].state.trail, self._finished(snapshots), damage)

    def _open(self, graph: Graph[Any, Workflow, None] = GRAPH) -> FileStatePersistence[Any, None]:
        persistence = FileStatePersistence[Any, None](self._file)
        persistence.set_graph_types(graph)
        return persistence

    async def _drive(self, run: GraphRun[State, Workflow, None]) -> Outcome:
        while True:
            node = await run.next()
            if isinstance(node, End):
                return Outcome("done", trail=run.state.trail)
            if isinstance(node, Wait):
                return Outcome("paused", pauses=[Pause(self._workflow.gates[node.name].asks[0])])

    def _finished(self, snapshots: Sequence[Snapshot[Any, None]]) -> list[str]:
        """A node is marked a success one write before the state that it left is stored."""
        names = []
        for snapshot in snapshots:
            if isinstance(snapshot, NodeSnapshot) and snapshot.status == "success":
                match snapshot.node:
                    case Work(name=name) | Act(name=name):
                        names.append(name)
                    case Turn(name=name):
                        taken = self._workflow.loops[name].turns_taken(snapshot.state.trail)
                        names.append(f"{name}{taken + 1}")
        return names
