"""Checks values against a state's class, be it a pydantic model, a TypedDict or a dataclass."""

import types
import typing
from collections.abc import Callable
from typing import Any

import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

Validate = Callable[[dict[str, Any]], object]


def validator(schema: type) -> Validate:
    """Build a check for a state class. No field is required, since a later node may fill it in."""
    converts = issubclass(schema, BaseModel)  # LangGraph builds a model anew for each node.
    model = schema if issubclass(schema, BaseModel) else _model_of(schema)

    def validate(state: dict[str, Any]) -> None:
        try:
            parsed = model.model_validate(state)
        except ValidationError as error:
            for flaw in error.errors():
                if (flaw["type"], len(flaw["loc"])) != ("missing", 1):
                    where = ".".join(map(str, flaw["loc"])) or "state"
                    raise ValueError(f"{where}: {flaw['msg']}") from error
            return
        if converts:
            return
        for field, value in parsed:
            # pydantic reads "no" as False, but a node would get the string, which is true.
            name = str(model.model_fields[field].alias)
            if isinstance(state.get(name), str) and isinstance(value, int | float):
                raise ValueError(f"{name}: a string is no {type(value).__name__}")

    return validate


def _model_of(schema: type) -> type[BaseModel]:
    try:
        hints = typing.get_type_hints(schema, include_extras=True)
        # Use aliases, since a state's keys need not be names that pydantic allows.
        fields: dict[str, Any] = {
            f"field{number}": (_usable(hint, (schema,)), Field(None, alias=name))
            for number, (name, hint) in enumerate(hints.items())
        }
        config = ConfigDict(arbitrary_types_allowed=True)
        return create_model(schema.__name__, __config__=config, **fields)
    except (PydanticUserError, NameError) as error:
        raise TypeError(
            f"The state {schema.__name__} cannot be validated by its annotations, so give "
            f"GuardedGraph a validate= function. {str(error).splitlines()[0]}"
        ) from None


def _usable(hint: Any, within: tuple[type, ...]) -> Any:
    """Rewrite what pydantic refuses: `NotRequired` on a model, and `TypedDict` before 3.12."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return typing.Annotated[_usable(arguments[0], within), *arguments[1:]]
    if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly"):
        return _usable(arguments[0], within)
    if typing.is_typeddict(hint):
        return dict if hint in within else _typed_dict(hint, (*within, hint))
    if origin and (usable := tuple(_usable(a, within) for a in arguments)) != arguments:
        return (typing.Union if origin is types.UnionType else origin)[usable]
    return hint


def _typed_dict(original: Any, within: tuple[type, ...]) -> Any:
    fields = {}
    for name, hint in typing.get_type_hints(original, include_extras=True).items():
        optional = name in original.__optional_keys__ or "NotRequired[" in repr(hint)
        mark: Any = typing.NotRequired if optional else typing.Required
        fields[name] = mark[_usable(hint, within)]
    make: Any = typing_extensions.TypedDict
    return make(original.__name__, fields)
