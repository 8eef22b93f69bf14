"""The remedies that wrap LangGraph itself, each applied as its own documentation says."""

from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel

from resume_conform.adapters.driver import Setup, UnusableEnvironment
from resume_conform.adapters.langgraph.checkpoints import THREAD
from resume_conform.adapters.langgraph.graph import State
from resume_conform.adapters.langgraph.stores import Saver
from resume_conform.adapters.plan import Nested
from resume_conform.adapters.remedies import guard_store

Workflow = Pregel[Any, Any, Any, Any]

# Without the flag, remit takes a read of a parked thread for an answer. Nothing else looks at it.
READING: RunnableConfig = {"configurable": {**THREAD["configurable"], "remit_inspect": True}}

try:
    from resume_conform.guard.langgraph import GuardedGraph

    _why_no_guard = None
except ImportError as error:
    _why_no_guard = str(error)


def require(setup: Setup) -> None:
    if setup.remedy == "guard" and _why_no_guard:
        raise UnusableEnvironment(_why_no_guard)


def around_workflow(workflow: Workflow, setup: Setup) -> Workflow:
    if setup.remedy != "guard":
        return workflow
    assert setup.remedy_store is not None
    return cast(Workflow, GuardedGraph(workflow, store=guard_store(setup.remedy_store, setup.dsn)))


def around_saver(saver: Any, setup: Setup) -> Saver:
    if setup.remedy != "remit":
        return cast(Saver, saver)
    import remit

    def validate(checkpoint: dict[str, Any]) -> None:
        if "trail" in (values := checkpoint["channel_values"]):
            State(trail=values["trail"])

    wrapped: Saver = remit.wrap(
        type(saver),
        saver.conn,
        validator=validate,
        cross_process_gate=True,
        # Its docs advise this where subgraphs put a checkpoint's id on the ordinary path.
        fork_on_explicit_checkpoint=not any(isinstance(shape, Nested) for shape in setup.plan),
    )
    return wrapped
