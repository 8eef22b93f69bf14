"""`GuardedGraph`, which wraps a compiled graph so that each approval counts once."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.runtime import RunControl
from langgraph.types import Interrupt

from resume_conform.guard.langgraph.answers import Answers
from resume_conform.guard.langgraph.hazards import refuse_breakpoints
from resume_conform.guard.langgraph.models import Validate
from resume_conform.guard.langgraph.output import chunks_at, reports_pause, result_at
from resume_conform.guard.langgraph.saver import validating
from resume_conform.guard.langgraph.turn import Request, Turn, newest, thread_of
from resume_conform.guard.langgraph.validation import Graph, Schema
from resume_conform.guard.steps import Background, Protocol, blocking, off_loop
from resume_conform.guard.stores import Address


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
        refuse_breakpoints(parts.values(), {})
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
        """LangGraph's options, and `fork=True` to run a new branch from an earlier checkpoint."""
        turn, protocol, graph = self._begin(input, config, options)
        result = None
        with blocking(protocol) as steps:
            for step in steps:
                with step:
                    result = graph.invoke(step.work.input, step.work.config, **options)
        return result_at(turn.parked, graph, options) if turn.parked else result

    async def ainvoke(self, input: Any, config: RunnableConfig, **options: Any) -> Any:
        """If it is cancelled, the nodes at work finish first, and no others begin."""
        turn, protocol, graph = self._begin(input, config, options)
        control = options["control"] = options.get("control") or RunControl()
        results = []

        async def do(request: Request) -> None:
            results.append(await graph.ainvoke(request.input, request.config, **options))

        try:
            await Background(protocol, do).wait()
        except asyncio.CancelledError:
            control.request_drain("cancelled")
            raise
        return result_at(turn.parked, graph, options) if turn.parked else results[-1]

    def stream(self, input: Any, config: RunnableConfig, **options: Any) -> Iterator[Any]:
        """The thread is claimed until the stream ends, is closed, or reports a pause."""
        turn, protocol, graph = self._begin(input, config, options)
        # Hold a pause back until the claim ends, or a caller that answers at once would deadlock.
        held: list[Any] = []
        with blocking(protocol) as steps:
            for step in steps:
                held = [chunk for chunk in held if not reports_pause(chunk)]
                with step:
                    for chunk in graph.stream(step.work.input, step.work.config, **options):
                        if held or reports_pause(chunk):
                            held.append(chunk)
                        else:
                            yield chunk
        yield from chunks_at(turn.parked, graph, options) if turn.parked else held

    async def astream(
        self, input: Any, config: RunnableConfig, **options: Any
    ) -> AsyncIterator[Any]:
        turn, protocol, graph = self._begin(input, config, options)
        control = options["control"] = options.get("control") or RunControl()
        passed_on: asyncio.Queue[Any] = asyncio.Queue()
        taken = asyncio.Semaphore(0)
        held: list[Any] = []

        async def do(request: Request) -> None:
            held[:] = [chunk for chunk in held if not reports_pause(chunk)]
            async for chunk in graph.astream(request.input, request.config, **options):
                if held or reports_pause(chunk):
                    held.append(chunk)
                elif not run.abandoned:
                    passed_on.put_nowait(chunk)
                    await taken.acquire()

        run = Background(protocol, do)
        run.task.add_done_callback(passed_on.put_nowait)
        try:
            while (chunk := await passed_on.get()) is not run.task:
                yield chunk
                taken.release()
        finally:
            if not run.task.done():
                run.abandoned = True
                control.request_drain("closed")
                taken.release()
        run.task.result()
        for chunk in chunks_at(turn.parked, graph, options) if turn.parked else held:
            yield chunk

    def update_state(self, config: RunnableConfig, *args: Any, **kwargs: Any) -> RunnableConfig:
        """On an earlier checkpoint this is a fork, whose pauses ask for answers of their own."""
        with blocking(self._turn(config).updating()) as steps:
            for _ in steps:
                updated = self._checking().update_state(config, *args, **kwargs)
        return updated

    async def aupdate_state(
        self, config: RunnableConfig, *args: Any, **kwargs: Any
    ) -> RunnableConfig:
        updated = []

        async def do(request: Request) -> None:
            updated.append(await self._checking().aupdate_state(config, *args, **kwargs))

        await Background(self._turn(config).updating(), do).wait()
        return updated[0]

    def unanswered(self, config: RunnableConfig) -> list[Interrupt]:
        """The pauses to ask a person about. After a crash, `get_state` also shows answered ones."""
        thread = thread_of(config)
        pauses = {pause.id: pause for pause in self.get_state(newest(config)).interrupts}
        answers = Answers(self._address.store, thread)
        return [pause for pause in pauses.values() if pause.id not in answers]

    async def aunanswered(self, config: RunnableConfig) -> list[Interrupt]:
        return await off_loop(lambda: self.unanswered(config))

    def _begin(
        self, input: Any, config: RunnableConfig, options: dict[str, Any]
    ) -> tuple[Turn, Protocol[Request], Graph]:
        """Prepare a call, and change `options` in place to those that LangGraph is given."""
        refuse_breakpoints((), options)
        if options.get("durability") not in (None, "sync"):
            raise ValueError('A guarded graph runs with durability="sync".')
        options["durability"] = "sync"
        turn, fork = self._turn(config), options.pop("fork", False)
        return turn, turn.invoking(input, self._schemas[""], fork), self._checking()

    def _turn(self, config: RunnableConfig) -> Turn:
        return Turn(self._graph, self._address.store, config, self._waits)

    def _checking(self) -> Graph:
        return self._graph.copy({"checkpointer": validating(self._saver, self._schemas)})
