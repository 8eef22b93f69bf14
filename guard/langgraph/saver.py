"""Puts the check of the state in front of a checkpointer's writes, pending ones included."""

import copy
import functools
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.constants import START

from resume_conform.guard.langgraph.validation import Schema, Values


class _Validating(BaseCheckpointSaver[Any]):
    """Mixed into the checkpointer's own class, so all else that it does stays as it is."""

    schemas: Mapping[str, Schema]
    """By the path of the subgraph's node, which for the graph itself is empty."""
    recent: dict[str, dict[str, Values]]
    """By namespace and id, the checkpoints that a pending write may be meant for."""

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._loaded(super().get_tuple(config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._loaded(await super().aget_tuple(config))

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **kw: Any) -> Any:
        self._check_checkpoint(config, checkpoint)
        return super().put(config, checkpoint, *args, **kw)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, *a: Any, **kw: Any) -> Any:
        self._check_checkpoint(config, checkpoint)
        return await super().aput(config, checkpoint, *a, **kw)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._check_writes(config, writes)
        super().put_writes(config, writes, task_id, task_path)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._check_writes(config, writes)
        await super().aput_writes(config, writes, task_id, task_path)

    def _loaded(self, saved: CheckpointTuple | None) -> CheckpointTuple | None:
        if saved:
            self._remember(saved.config, saved.checkpoint)
        return saved

    def _remember(self, config: RunnableConfig, checkpoint: Checkpoint) -> None:
        values = {name: v for name, v in checkpoint["channel_values"].items() if name != START}
        self.recent.setdefault(_namespace(config), {})[checkpoint["id"]] = values

    def _check_checkpoint(self, config: RunnableConfig, checkpoint: Checkpoint) -> None:
        if schema := self._schema(config):
            schema.check(checkpoint["channel_values"])
        self._remember(config, checkpoint)

    def _check_writes(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]]) -> None:
        if schema := self._schema(config):
            # A write can overtake its checkpoint, if that only copies the one before.
            known = self.recent.get(_namespace(config), {}).copy()
            latest = next(reversed(known.values()), {})
            schema.check(known.get(config["configurable"]["checkpoint_id"], latest), writes)

    def _schema(self, config: RunnableConfig) -> Schema | None:
        nodes = (part.partition(":")[0] for part in _namespace(config).split("|"))
        return self.schemas.get("|".join(node for node in nodes if not node.isdigit()))


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


@functools.cache
def _validating_class(own: type) -> type:
    return type(own.__name__, (_Validating, own), {})


def validating(
    saver: BaseCheckpointSaver[Any], schemas: Mapping[str, Schema]
) -> BaseCheckpointSaver[Any]:
    """A twin of the checkpointer, on the same connection, for one call."""
    twin: Any = copy.copy(saver)
    own: type = type(saver)
    twin.__class__ = _validating_class(own)
    twin.schemas, twin.recent = schemas, {}
    return typing.cast(_Validating, twin)
