"""One call's turn at a thread: what, if anything, LangGraph is asked to do.

All of it is decided before LangGraph is called. By the time it writes, a node has acted.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot

from resume_conform.guard.errors import InFlight
from resume_conform.guard.langgraph.answers import Answers, is_keyed, thread_key
from resume_conform.guard.steps import Protocol, Step, patience
from resume_conform.guard.stores import Store

Graph = Pregel[Any, Any, Any, Any]


@dataclass(frozen=True)
class Request:
    input: Any
    config: RunnableConfig


_Asking = Generator[Step[Request], None, None]


def thread_of(config: RunnableConfig | None) -> object:
    thread = (config or {}).get("configurable", {}).get("thread_id")
    if thread is None:
        raise ValueError('A guarded graph needs {"configurable": {"thread_id": ...}}.')
    return thread


def newest(config: RunnableConfig) -> RunnableConfig:
    """The thread as it stands. With a checkpoint's id, LangGraph may replay finished tasks."""
    address = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
    kept = {name: value for name, value in config["configurable"].items() if name not in address}
    return {**config, "configurable": kept}


class Turn:
    parked: StateSnapshot | None = None
    """Set if the run waits for an answer, and there was nothing to do."""

    def __init__(self, graph: Graph, store: Store, config: RunnableConfig, waits: bool) -> None:
        self._graph, self._store, self._config, self._waits = graph, store, config, waits
        self._thread = thread_of(config)
        self._head = newest(config)

    def invoking(self, input: Any) -> Protocol[Request]:
        if isinstance(input, Command) and (input.resume is None or input.update or input.goto):
            raise ValueError(
                "A guarded graph takes Command(resume=...) with an answer other than None, and "
                "nothing else in it. To change the state, use update_state."
            )
        return self._alone(self._decide(input))

    def updating(self) -> Protocol[Request]:
        return self._alone(self._ask(None, self._config))

    def _alone(self, asking: _Asking) -> Protocol[Request]:
        for sleep in patience():
            with self._store.claim(thread_key(self._thread)) as claimed:
                if claimed:
                    yield from asking
                    return
            if not self._waits:
                raise InFlight(f"Another call is at work on the thread {self._thread!r}.")
            yield sleep

    def _decide(self, input: Any) -> _Asking:
        self._answers = Answers(self._store, self._thread)
        state = self._graph.get_state(self._head)
        head = state.config["configurable"].get("checkpoint_id", "")
        aim = self._config["configurable"].get("checkpoint_id")
        if isinstance(input, Command):
            yield from self._answer(input.resume, state, head, aim)
        elif state.created_at is None:
            yield from self._ask(input, self._head)
        elif input is None and aim not in (None, head):
            yield from self._ask(None, self._config)  # Time travel: a branch, which asks anew.
        else:
            yield from self._go_on(state)

    def _answer(self, resume: object, state: StateSnapshot, head: str, aim: str | None) -> _Asking:
        is_fork = (state.metadata or {}).get("source") in ("update", "fork")
        is_new = not state.interrupts and not self._answers.has_any_at(head)
        if aim == head and is_fork and is_new and not is_keyed(resume):
            yield from self._ask(None, self._head)  # Its pause has no id until it is reached.
            state = self._graph.get_state(self._head)
        waiting = [pause.id for pause in state.interrupts] if aim in (None, head) else []
        new = self._answers.accept(resume, list(dict.fromkeys(waiting)), aim or head, bool(aim))
        if not new:
            yield from self._go_on(state)
            return
        try:
            yield from self._deliver(new)
        except Exception as error:
            if not is_invalid_resume(error) or len(new) == 1:
                raise
            yield from self._ask(None, self._head)  # One at a time will tell which it was.
            delivered = set()
        else:
            delivered = set(new)
        yield from self._deliver_stored(besides=delivered)

    def _go_on(self, state: StateSnapshot) -> _Asking:
        """Finish what a dead or failed call left, without running a parked node again."""
        working = [t for t in state.tasks if not t.interrupts and t.result is None]
        answered = [pause for pause in state.interrupts if pause.id in self._answers]
        if state.interrupts and not working and not answered:
            self.parked = state
            return
        # LangGraph may hold the answer already, and would use a second copy for the next pause.
        yield from self._ask(None, self._head)
        yield from self._deliver_stored(besides=set())

    def _deliver_stored(self, besides: set[str]) -> _Asking:
        while due := [
            pause.id
            for pause in self._graph.get_state(self._head).interrupts
            if pause.id in self._answers and pause.id not in besides
        ]:
            besides.add(due[0])
            yield from self._deliver({due[0]: self._answers[due[0]]})

    def _deliver(self, answers: dict[str, Any]) -> _Asking:
        try:
            yield from self._ask(Command(resume=answers), self._head)
        except Exception as error:
            # The pause refused it before anything acted on it. As final, it would block the run.
            if is_invalid_resume(error) and len(answers) == 1:
                self._answers.withdraw(*answers)
            raise

    def _ask(self, input: Any, config: RunnableConfig) -> _Asking:
        step = Step(Request(input, config))
        yield step
        if step.error:
            raise step.error
