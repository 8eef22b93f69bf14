"""Reads what a checkpointer holds, without compiling or running a graph."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from resume_conform.adapters.driver import Stored

THREAD: RunnableConfig = {"configurable": {"thread_id": "run"}}


def read_thread(saver: BaseCheckpointSaver[Any]) -> Stored:
    """Ask the saver directly, because `get_state` hides task results and rejects bad state."""
    newest: dict[str, CheckpointTuple] = {}
    for saved in saver.list(THREAD):
        newest.setdefault(saved.config["configurable"]["checkpoint_ns"], saved)
    trail: list[object] = []
    for namespace in sorted(newest):
        # A parent comes first, and already has the tokens of a child that has finished.
        trail += [token for token in _tokens(newest[namespace]) if token not in trail]
    return Stored(exists=bool(newest), trail=trail)


def _tokens(saved: CheckpointTuple) -> list[object]:
    values = saved.checkpoint["channel_values"]
    writes = [(channel, value) for _, channel, value in saved.pending_writes or ()]
    entries = [*values.items(), *writes]
    for channel, value in entries:
        if channel == "__end__":  # An entrypoint's result already includes its tasks' tokens.
            return list(value["trail"])
    return [
        token for channel, value in entries if channel in ("trail", "__return__") for token in value
    ]
