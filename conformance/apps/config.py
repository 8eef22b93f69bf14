"""`resume-conform.toml`: how to drive an application, and what it does to the outside world."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
)

from resume_conform.conformance.errors import UsageError, suggestion
from resume_conform.conformance.files import line_of, parse_toml, read_text
from resume_conform.conformance.standins.rules import EffectRule, Name, Stub, Table, Text
from resume_conform.scenarios import editions

FORMAT = 1
MAX_BYTES = 2**20

_SHELL_SYNTAX = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"}


def _words(command: object) -> object:
    """Split before substituting, so that a substituted value stays one argument."""
    if not isinstance(command, str):
        return command
    words = shlex.split(command)
    if _SHELL_SYNTAX.intersection(words) or (words and re.match(r"\w+=", words[0])):
        raise ValueError("no shell runs it. Put variables in [env], or write sh -c '...'.")
    return words


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


Words = Annotated[list[Text], BeforeValidator(_words), Field(min_length=1)]
Variable = Annotated[str, Field(pattern=r"^[^=\x00]+$")]


class Commands(Table):
    start: Words
    approve: Words | None = None
    reject: Words | None = None
    recover: Words
    status: Words


class Upgrade(Table):
    """The next version's commands. One that is left out stays as it was."""

    start: Words | None = None
    approve: Words | None = None
    reject: Words | None = None
    recover: Words | None = None
    status: Words | None = None


class Settings(Table):
    name: Name = "default"
    sqlite: Text | None = None
    allow_needs_human: bool = False
    rounds: int = Field(default=3, ge=1, le=100)
    timeout: float = Field(default=60.0, gt=0, le=86_400)


class Config(Table):
    format: int = FORMAT
    edition: int = 1
    commands: Commands
    upgrade: Upgrade | None = None
    env: dict[Variable, Annotated[Text, BeforeValidator(_as_text)]] = Field(default={})
    stub: list[Stub] = Field(default=[])
    effect: list[EffectRule] = Field(default=[])
    check: Settings = Settings()

    def command(self, name: str, *, upgraded: bool = False) -> list[str] | None:
        newer = getattr(self.upgrade, name) if upgraded and self.upgrade else None
        words: list[str] | None = newer or getattr(self.commands, name)
        return words


_TABLES: dict[str, type[Table]] = {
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
        advice = " Upgrade resume-conform." if version > FORMAT else ""
        raise wrong(f"format {version}, and this release reads {FORMAT}.{advice}", "format")
    if problem := editions.why_unknown(document.get("edition", 1)):
        raise wrong(problem, "edition")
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


def require_programs(path: Path, config: Config) -> None:
    """Refuse a command whose program cannot be found from the config's folder."""
    search = config.env.get("PATH", os.environ.get("PATH", os.defpath))
    folder = path.absolute().parent
    search = os.pathsep.join(str(folder / entry) for entry in search.split(os.pathsep))
    for table, commands in (("commands", config.commands), ("upgrade", config.upgrade or ())):
        for name, words in commands:
            if not words or "{" in (program := words[0]):
                continue
            if not shutil.which(folder / program if "/" in program else program, path=search):
                text = read_text(path, MAX_BYTES) if path.exists() else ""
                where = f"{path}, line {line_of(text, table, name)}: " if text else ""
                missing = "is not an executable file" if "/" in program else "is not on PATH"
                raise UsageError(f"{where}{name} runs {program!r}, which {missing}.")
