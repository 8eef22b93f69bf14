"""`resume-conform.toml`: how to drive an application, and what it does to the outside world."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from resume_conform.conformance.errors import UsageError, suggestion
from resume_conform.conformance.files import line_of, parse_toml, read_text

FORMAT = 1
MAX_BYTES = 2**20

_PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w.]*)\}")
_TRIAL_PLACEHOLDERS = ("id", "dir", "standin")
_SHELL_SYNTAX = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"}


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


def _words(command: object) -> object:
    """Split before substituting, so that a substituted value stays one argument."""
    if not isinstance(command, str):
        return command
    words = shlex.split(command)
    if _SHELL_SYNTAX.intersection(words) or (words and re.match(r"\w+=", words[0])):
        raise ValueError("no shell runs it. Put variables in [env], or write sh -c '...'.")
    return words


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


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, AfterValidator(_checked)]
Words = Annotated[list[Text], BeforeValidator(_words), Field(min_length=1)]
Route = Annotated[str, AfterValidator(_route)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=60)]
Variable = Annotated[str, Field(pattern=r"^[^=\x00]+$")]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")


class Commands(_Table):
    start: Words
    approve: Words | None = None
    reject: Words | None = None
    recover: Words
    status: Words


class Upgrade(_Table):
    """The next version's commands. One that is left out stays as it was."""

    start: Words | None = None
    approve: Words | None = None
    reject: Words | None = None
    recover: Words | None = None
    status: Words | None = None


class Stub(_Table):
    match: Route
    reply: JsonValue = Field({}, alias="json")
    status: int = Field(200, ge=200, le=599)


class EffectRule(_Table):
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


class Settings(_Table):
    name: Name = "default"
    sqlite: Text | None = None
    allow_needs_human: bool = False
    rounds: int = Field(default=3, ge=1, le=100)
    timeout: float = Field(default=60.0, gt=0, le=86_400)


class Config(_Table):
    format: int = FORMAT
    commands: Commands
    upgrade: Upgrade | None = None
    env: dict[Variable, Annotated[Text, BeforeValidator(_as_text)]] = {}
    stub: list[Stub] = []
    effect: list[EffectRule] = []
    check: Settings = Settings()

    def command(self, name: str, *, upgraded: bool = False) -> list[str] | None:
        newer = getattr(self.upgrade, name) if upgraded and self.upgrade else None
        words: list[str] | None = newer or getattr(self.commands, name)
        return words


_TABLES: dict[str, type[_Table]] = {
    "commands": Commands,
    "upgrade": Upgrade,
    "stub": Stub,
    "effect": EffectRule,
    "check": Settings,
}


def load_config(path: Path) -> Config:
    if not path.exists():
        raise UsageError(f"There is no {path}. 'resume-conform init' drafts one.")
    return parse_config(path, read_text(path, MAX_BYTES))


def parse_config(path: Path, text: str) -> Config:
    def wrong(problem: str, *keys: str | int) -> UsageError:
        return UsageError(f"{path}, line {line_of(text, *keys)}: {problem}")

    document = parse_toml(path, text)
    if isinstance(version := document.get("format"), int) and version != FORMAT:
        advice = " Upgrade resume-conform." * (version > FORMAT)
        raise wrong(f"format {version}, and this release reads {FORMAT}.{advice}", "format")
    try:
        config = Config.model_validate(document)
    except ValidationError as invalid:
        # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise wrong(_problem(error), *error["loc"]) from None
    for index, rule in enumerate(config.effect):
        for key in ("name", "match"):
            value = getattr(rule, key)
            if value and value in [getattr(earlier, key) for earlier in config.effect[:index]]:
                raise wrong(f"two effects have the {key} {value!r}.", "effect", index, key)
        command = {"approval": "approve", "rejection": "reject"}.get(rule.needs or "")
        if command and not config.command(command):
            problem = f"{rule.name} needs {rule.needs}, but [commands] has no {command}."
            raise wrong(problem, "effect", index, "needs")
    return config


def _problem(error: Any) -> str:
    *table, key = [part for part in error["loc"] if isinstance(part, str)][:2]
    where = f"[{table[0]}]" if table else "the file"
    match error["type"]:
        case "extra_forbidden":
            fields = (_TABLES[table[0]] if table else Config).model_fields
            known = [field.alias or name for name, field in fields.items()]
            return f"{where} has an unknown key {key!r}. {suggestion(key, known)}"
        case "missing":
            return f"{where} lacks {key!r}."
        case "list_type" if not table:
            return f"write [[{key}]], with two pairs of brackets."
        case "model_type" if not table:
            return f"{key} must be a table."
        case "string_pattern_mismatch":
            return f"{error['input']!r} is no name for {where}. Use a-z, 0-9, '_', '.' and '-'."
    return f"{'.'.join([*table, key])}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
