"""The typed state of every workflow, and a way to see it when it is invalid."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, ValidationError
from workflows.context import JsonSerializer

from resume_conform.adapters.driver import Stored


class State(BaseModel):
    trail: list[str] = []


class _Unvalidated(JsonSerializer):
    def deserialize_value(self, data: Any) -> Any:
        if isinstance(data, dict) and data.get("qualified_name") == f"{__name__}.State":
            return State.model_construct(**data["value"])
        return super().deserialize_value(data)


async def read_state(load: Callable[[JsonSerializer], Awaitable[State]]) -> Stored:
    """Load the state as a recovery would, and without validation if the framework rejects it."""
    try:
        return Stored(exists=True, trail=(await load(JsonSerializer())).trail)
    except ValidationError as error:
        return Stored(exists=True, trail=(await load(_Unvalidated())).trail, damage=str(error))
