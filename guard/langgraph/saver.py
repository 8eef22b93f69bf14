"""Wraps a checkpointer so that state is validated before each write, pending ones included."""

import copy
import functools
import itertools
import threading
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple

from resume_conform.guard.langgraph.validation import Schema, Values, Writes


class _StateChecker:
    """Follows one call's checkpoints, so that it can apply a pending write to the right one."""

    def __init__(self, schemas: Mapping[str, Schema]) -> None:
        self._schemas = schemas
        self._mutex = threading.Lock()
        self._known: dict[str, dict[str, tuple[Values, dict[str, Writes]]]] = {}
        """By namespace and id, a checkpoint's values and each task's accepted writes."""

    def loaded(self, saved: CheckpointTuple | None) -> CheckpointTuple | None:
        if saved:
            accepted: dict[str, list[tuple[str, Any]]] = {}
            for task, channel, value in saved.pending_writes or ():
                accepted.setdefault(task, []).append((channel, value))
            self._remember(saved.config, saved.checkpoint, {**accepted})
        return saved

    def checkpoint(self, config: RunnableConfig, checkpoint: Checkpoint) -> None:
        if schema := self._schema(config):
            schema.check(checkpoint["channel_values"])
        self._remember(config, checkpoint, {})

    def writes(self, config: RunnableConfig, writes: Writes, task: str) -> None:
        if not (schema := self._schema(config)):
            return
        with self._mutex:
            known = self._known.setdefault(_namespace(config), {})
            # A write can arrive before its checkpoint, if that is only a copy of the one before.
            latest = next(reversed(known.values()))[0] if known else {}
            values, accepted = known.get(config["configurable"]["checkpoint_id"], (latest, {}))
            schema.check(values, itertools.chain(*(accepted | {task: writes}).values()))
            accepted[task] = writes

    def _remember(
        self, config: RunnableConfig, saved: Checkpoint, accepted: dict[str, Writes]
    ) -> None:
        with self._mutex:
            known = self._known.setdefault(_namespace(config), {})
            known[saved["id"]] = (dict(saved["channel_values"]), accepted)

    def _schema(self, config: RunnableConfig) -> Schema | None:
        nodes = (part.partition(":")[0] for part in _namespace(config).split("|"))
        return self._schemas.get("|".join(node for node in nodes if not node.isdigit()))


class _Validating(BaseCheckpointSaver[Any]):
    """Mixed into the checkpointer's own class, so all else that it does stays as it is."""

    _checker: _StateChecker

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._checker.loaded(super().get_tuple(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._checker.loaded(await super().aget_tuple(config))

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kw: Any) -> Any:
        self._checker.checkpoint(config, checkpoint)
        return super().put(config, checkpoint, *args, **kw)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, *a: Any, **kw: Any) -> Any:
        self._checker.checkpoint(config, checkpoint)
        return await super().aput(config, checkpoint, *a, **kw)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._checker.writes(config, writes, task_id)
        super().put_writes(config, writes, task_id, task_path)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._checker.writes(config, writes, task_id)
        await super().aput_writes(config, writes, task_id, task_path)


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


@functools.cache
def _validating_class(own: type) -> type:
    return type(own.__name__, (_Validating, own), {})


def validating(
    saver: BaseCheckpointSaver[Any], schemas: Mapping[str, Schema]
) -> BaseCheckpointSaver[Any]:
    """Make a validating copy of the checkpointer, on the same connection, for one call.

    `schemas` is keyed by the path of each subgraph's node. The graph's own path is empty.
    """
    copied: Any = copy.copy(saver)
    own: type = type(saver)
    copied.__class__ = _validating_class(own)
    copied._checker = _StateChecker(schemas)
    return typing.cast(_Validating, copied)
