"""Whether a graph's state, with some writes applied to it, fits its schema."""

import copy
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langgraph.channels.binop import BinaryOperatorAggregate
from langgraph.channels.last_value import LastValue
from langgraph.constants import START
from langgraph.pregel import Pregel
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from resume_conform.guard.errors import GuardError

Values = Mapping[str, Any]
Validate = Callable[[dict[str, Any]], object]


class InvalidState(GuardError):
    """The state breaks its schema, and was not stored."""


class Schema:
    """The rules for one graph's state."""

    def __init__(self, graph: Pregel[Any, Any, Any, Any], validate: Validate | None) -> None:
        builder = getattr(graph, "builder", None)  # An entrypoint has none, and no state either.
        self._channels = graph.channels
        self._fields = set(builder.schemas[builder.state_schema]) if builder else set()
        self._validate = validate or (_validator(builder.state_schema) if builder else None)

    def check(self, values: Values, writes: Iterable[tuple[str, Any]] = ()) -> None:
        state = {name: value for name, value in values.items() if name in self._fields}
        given = values.get(START)  # The input, which is stored before it is applied.
        writes = [*(dict(given).items() if isinstance(given, dict | BaseModel) else ()), *writes]
        try:
            for name, value in writes:
                if name in self._fields:
                    self._apply(state, name, value)
            if self._validate and state:
                self._validate(state)
        except Exception as error:
            reason = " ".join(str(error).split())[:500]
            raise InvalidState(
                f"The state was not stored, since it is invalid: {reason}"
            ) from error

    def _apply(self, state: dict[str, Any], name: str, value: Any) -> None:
        """Other kinds of channel are checked at the next checkpoint."""
        channel = self._channels.get(name)
        if isinstance(channel, LastValue):
            state[name] = value
        elif isinstance(channel, BinaryOperatorAggregate):
            # Copies, since a reducer may change its arguments.
            before = state.get(name, channel.checkpoint())
            is_empty = name not in state and not channel.is_available()
            trial = channel.from_checkpoint(before if is_empty else copy.deepcopy(before))
            trial.update([copy.deepcopy(value)])
            state[name] = trial.get()


def _validator(schema: type) -> Validate:
    model = schema if issubclass(schema, BaseModel) else _model_of(schema)

    def validate(state: dict[str, Any]) -> None:
        try:
            model.model_validate(state)
        except ValidationError as error:
            # A field that a later node fills in is not missing yet.
            flaws = [e for e in error.errors() if (e["type"], len(e["loc"])) != ("missing", 1)]
            if flaws:
                where = ".".join(map(str, flaws[0]["loc"]))
                raise ValueError(f"{where or 'state'}: {flaws[0]['msg']}") from error

    return validate


def _model_of(schema: type) -> type[BaseModel]:
    """For a TypedDict or a dataclass, which LangGraph never checks."""
    try:
        hints = typing.get_type_hints(schema, include_extras=True)
        # Under aliases, since a state's keys need not be names that pydantic allows.
        fields: dict[str, Any] = {
            f"field{number}": (_bare(hint), Field(alias=name))
            for number, (name, hint) in enumerate(hints.items())
        }
        config = ConfigDict(arbitrary_types_allowed=True)
        return create_model(schema.__name__, __config__=config, **fields)
    except (PydanticUserError, NameError) as error:
        raise TypeError(
            f"The state {schema.__name__} cannot be validated by its annotations, so give "
            f"GuardedGraph a validate= function. {str(error).splitlines()[0]}"
        ) from None


def _bare(hint: Any) -> Any:
    """Without `NotRequired` and its like, which mean something in a TypedDict only."""
    origin = typing.get_origin(hint)
    if origin is typing.Annotated:
        inner, *extras = typing.get_args(hint)
        return typing.Annotated[_bare(inner), *extras]
    if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly"):
        return _bare(typing.get_args(hint)[0])
    return hint
