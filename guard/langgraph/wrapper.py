"""`GuardedGraph`"""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.types import GraphOutput, Interrupt, StateSnapshot

from resume_conform.guard.langgraph.answers import Answers
from resume_conform.guard.langgraph.saver import validating
from resume_conform.guard.langgraph.turn import Graph, Turn, newest, thread_of
from resume_conform.guard.langgraph.validation import Schema, Validate
from resume_conform.guard.steps import awaiting, blocking, off_loop
from resume_conform.guard.stores import Address

_NO_BREAKPOINTS = (
    "A guarded graph pauses with interrupt(). At a static breakpoint, a recovery and an approval "
    "are the same call."
)


class GuardedGraph:
    """Use it in place of a compiled graph. It has only the methods that it can make safe.

    store: a sqlite, postgresql or redis URL, shared by all who run these threads.
    in_flight: what a call does while another is at work on its thread.
    validate: raises if a state is invalid. The default goes by the schemas, subgraphs' too.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        store: str | os.PathLike[str] | None = None,
        in_flight: Literal["wait", "raise"] = "wait",
        validate: Validate | None = None,
    ) -> None:
        if not isinstance(saver := getattr(graph, "checkpointer", None), BaseCheckpointSaver):
            raise ValueError("GuardedGraph needs a graph that was compiled with a checkpointer.")
        if in_flight not in ("wait", "raise"):
            raise ValueError(f"in_flight is 'wait' or 'raise', not {in_flight!r}.")
        parts = {"": graph} | {
            path: part
            for path, part in graph.get_subgraphs(recurse=True)
            if isinstance(part, Pregel)
        }
        if any(p.interrupt_before_nodes or p.interrupt_after_nodes for p in parts.values()):
            raise ValueError(_NO_BREAKPOINTS)
        self._graph, self._saver = graph, saver
        self._address, self._waits = Address(store), in_flight == "wait"
        if validate:
            self._schemas = {"": Schema(graph, validate)}
        else:
            self._schemas = {path: Schema(part, None) for path, part in parts.items()}
        self.get_state, self.aget_state = graph.get_state, graph.aget_state
        self.get_state_history = graph.get_state_history
        self.aget_state_history = graph.aget_state_history
        self.get_graph = graph.get_graph

    def invoke(self, input: Any, config: RunnableConfig, **options: Any) -> Any:
        turn, graph, result = self._turn(config, options), self._checking(), None
        with blocking(turn.invoking(input)) as steps:
            for step in steps:
                with step:
                    result = graph.invoke(step.work.input, step.work.config, **options)
        return _as_result(turn.parked, options) if turn.parked else result

    async def ainvoke(self, input: Any, config: RunnableConfig, **options: Any) -> Any:
        turn, graph, result = self._turn(config, options), self._checking(), None
        async with awaiting(turn.invoking(input)) as steps:
            async for step in steps:
                with step:
                    result = await graph.ainvoke(step.work.input, step.work.config, **options)
        return _as_result(turn.parked, options) if turn.parked else result

    def stream(self, input: Any, config: RunnableConfig, **options: Any) -> Iterator[Any]:
        """The thread is claimed until the stream ends or is closed."""
        turn, graph = self._turn(config, options), self._checking()
        with blocking(turn.invoking(input)) as steps:
            for step in steps:
                with step:
                    yield from graph.stream(step.work.input, step.work.config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig, **options: Any
    ) -> AsyncIterator[Any]:
        turn, graph = self._turn(config, options), self._checking()
        async with awaiting(turn.invoking(input)) as steps:
            async for step in steps:
                with step:
                    chunks: Any = graph.astream(step.work.input, step.work.config, **options)
                    async with aclosing(chunks):
                        async for chunk in chunks:
                            yield chunk

    def update_state(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        """On an earlier checkpoint this is a fork, whose pauses ask for answers of their own."""
        with blocking(self._turn(config, {}).updating()) as steps:
            for _ in steps:
                updated = self._checking().update_state(config, *args, **kwargs)
        return updated

    async def aupdate_state(
        self, config: RunnableConfig, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        async with awaiting(self._turn(config, {}).updating()) as steps:
            async for _ in steps:
                updated = await self._checking().aupdate_state(config, *args, **kwargs)
        return updated

    def unanswered(self, config: RunnableConfig) -> list[Interrupt]:
        """The pauses to ask a person about. After a crash, `get_state` also shows answered ones."""
        thread = thread_of(config)
        pauses = {pause.id: pause for pause in self.get_state(newest(config)).interrupts}
        answers = Answers(self._address.store, thread)
        return [pause for pause in pauses.values() if pause.id not in answers]

    async def aunanswered(self, config: RunnableConfig) -> list[Interrupt]:
        return await off_loop(lambda: self.unanswered(config))

    def _turn(self, config: RunnableConfig, options: dict[str, Any]) -> Turn:
        if options.get("interrupt_before") or options.get("interrupt_after"):
            raise ValueError(_NO_BREAKPOINTS)
        if options.get("durability") not in (None, "sync"):
            raise ValueError('A guarded graph runs with durability="sync".')
        options["durability"] = "sync"
        return Turn(self._graph, self._address.store, config, self._waits)

    def _checking(self) -> Graph:
        return self._graph.copy({"checkpointer": validating(self._saver, self._schemas)})


def _as_result(parked: StateSnapshot, options: dict[str, Any]) -> Any:
    """What LangGraph returns at a pause."""
    if options.get("version") == "v2":
        return GraphOutput(parked.values, parked.interrupts)
    values = parked.values if isinstance(parked.values, dict) else {}
    return {**values, "__interrupt__": list(parked.interrupts)}
