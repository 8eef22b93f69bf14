"""What the provider's stand-in answers: stubs and effects, as a config declares them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from resume_conform.conformance.errors import suggestion

_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w.]*)\}")
_TRIAL_PLACEHOLDERS = ("id", "dir", "standin")


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """Substitute the known placeholders in every string, in one pass."""
    match template:
        case str():
            return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)
        case list():
            return [fill(item, values) for item in template]
        case dict():
            return {key: fill(item, values) for key, item in template.items()}
    return template


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character.")
    for name in _PLACEHOLDER.findall(text):
        if name not in _TRIAL_PLACEHOLDERS:
            raise ValueError(
                f"{{{name}}} is no placeholder. {suggestion(name, _TRIAL_PLACEHOLDERS)}"
            )
    return text


def _route(text: str) -> str:
    if not (found := re.fullmatch(r"\s*([A-Za-z]+|\*)\s+([^\s?]+)\s*", text)):
        raise ValueError("write a method and a path with no query, such as 'POST /refunds'.")
    method, path = found[1].upper(), found[2].removeprefix("{standin}")
    if method != "CONNECT" and not path.startswith(("/", "*")):
        raise ValueError(f"the path {path!r} must begin with a slash.")
    return f"{method} {_checked(path)}"


def _field(text: str) -> str:
    if not re.fullmatch(r"path|body|(body|query|header)\..+", text):
        raise ValueError("write path, body.FIELD, query.NAME or header.NAME.")
    return text.lower() if text.startswith("header.") else text


Text = Annotated[str, AfterValidator(_checked)]
Route = Annotated[str, AfterValidator(_route)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=60)]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")


class Stub(Table):
    match: Route
    reply: JsonValue = Field({}, alias="json")
    status: int = Field(200, ge=200, le=599)


class EffectRule(Table):
    name: Name
    match: Route | None = None
    """None for an effect that the application records itself."""
    identity: Annotated[
        list[Annotated[str, AfterValidator(_field)]],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ] = []
    provider: Literal["none", "stripe-v1"] = "none"
    reply: JsonValue = {"id": "{name}_{n}"}
    needs: Literal["approval", "rejection"] | None = None
    repeat: Literal["forbidden", "allowed"] = "forbidden"
    lookup: Route | None = None

    @model_validator(mode="after")
    def _keys_need_http(self) -> "EffectRule":
        if not self.match and self.provider != "none":
            raise ValueError("a provider needs a match, such as 'POST /refunds'.")
        return self
