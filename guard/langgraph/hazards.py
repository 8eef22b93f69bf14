"""Refuses the kinds of LangGraph pause in which an answer might reach the wrong pause."""

from collections.abc import Iterable, Mapping
from typing import Any

from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from resume_conform.guard.errors import GuardError
from resume_conform.guard.langgraph.validation import Graph


def refuse_breakpoints(graphs: Iterable[Graph], options: Mapping[str, Any]) -> None:
    compiled = any(graph.interrupt_before_nodes or graph.interrupt_after_nodes for graph in graphs)
    if compiled or options.get("interrupt_before") or options.get("interrupt_after"):
        raise ValueError(
            "A guarded graph pauses with interrupt(). At a static breakpoint, a recovery and an "
            "approval are the same call."
        )


def has_tool_node(graph: Graph) -> bool:
    parts = [graph, *(part for _, part in graph.get_subgraphs(recurse=True))]
    return any(_is_tool_node(part, name) for part in parts for name in getattr(part, "nodes", ()))


def refuse_shared_pauses(graph: Graph, state: StateSnapshot) -> None:
    """Refuse a ToolNode that paused among several calls: whichever asks first gets the answer."""
    subgraphs = dict(graph.get_subgraphs())
    for task in state.tasks:
        child = subgraphs.get(task.name)
        if isinstance(task.state, StateSnapshot) and isinstance(child, Pregel):
            refuse_shared_pauses(child, task.state)
        was_sent = task.path[0] != "__pregel_pull"
        if task.interrupts and not was_sent and _is_tool_node(graph, task.name):
            values = state.values
            messages = values.get("messages") if isinstance(values, dict) else values
            asked = [m.tool_calls for m in messages or () if hasattr(m, "tool_calls")]
            if asked and len(asked[-1]) > 1:
                raise GuardError(
                    f"The node {task.name} paused among {len(asked[-1])} tool calls, and LangGraph "
                    "may hand the answer to any of them. Give each call a task of its own with "
                    "Send, or have the model make one call at a time."
                )


def _is_tool_node(graph: Any, name: str) -> bool:
    # Compare by name, since importing langgraph.prebuilt takes as long as all the rest.
    return any(kind.__name__ == "ToolNode" for kind in type(graph.nodes[name].bound).__mro__)
