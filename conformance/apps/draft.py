"""Drafts a config: runs the commands once, and proposes a rule for each request that had none."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from resume_conform.conformance.apps.application import Application
from resume_conform.conformance.apps.config import Config
from resume_conform.conformance.apps.operator import Operator
from resume_conform.conformance.engine.trial import Stopped
from resume_conform.conformance.frameworks.lab import scratch_folder
from resume_conform.conformance.standins.incoming import Incoming
from resume_conform.conformance.standins.keys import Reply
from resume_conform.ledger.events import Called, Polled
from resume_conform.scenarios.application import APPROVED

_READS = ("GET", "HEAD", "OPTIONS", "CONNECT")


@dataclass(frozen=True)
class Draft:
    rules: str
    """TOML to append."""
    routes: list[str]
    sqlite: str | None
    problem: str | None
    """Why the run did not finish, so that later requests may be missing."""


class _Recorder(Application):
    seen: list[tuple[Incoming, bool]]
    """Each request that no rule matched, and whether an approval had been given by then."""

    def unmatched(self, request: Incoming) -> Reply:
        verbs = [event.request.verb for event in self.history if isinstance(event, Called)]
        self.seen.append((request, "approve" in verbs))
        if request.method in _READS:
            return Reply(403 if request.method == "CONNECT" else 200, {})
        return Reply(200, {"id": f"draft_{len(self.seen)}"})


async def draft(config: Config, folder: Path) -> Draft:
    with scratch_folder() as scratch:
        app = _Recorder(config, folder, scratch / "trial", scratch / "logs", lambda event: None)
        app.seen, problem, sqlite = [], None, None
        try:
            async with app.running():
                try:
                    await Operator(app, APPROVED, "approve").play()
                finally:
                    sqlite = _sqlite_file(Path(app.values["dir"]))
            status = [event.status for event in app.history if isinstance(event, Polled)][-1]
            problem = None if status == "done" else f"the run ended with the status {status}"
        except Stopped as stopped:
            problem = app.tidy(stopped.ended.detail)
    rules: dict[str, str] = {}
    names = {rule.name for rule in config.effect}
    for request, approved in app.seen:
        if (route := _route(request, app.values["id"])) not in rules:
            reads = request.method in _READS
            rules[route] = _stub(route) if reads else _effect(route, request, approved, app, names)
    return Draft("".join(rules.values()), list(rules), sqlite, problem)


def _sqlite_file(folder: Path) -> str | None:
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                return f"{{dir}}/{path.relative_to(folder)}"
    return None


def _route(request: Incoming, trial_id: str) -> str:
    if request.method in ("CONNECT", "RECORD"):
        return f"{request.method} {request.path}"

    def varies(segment: str) -> bool:
        is_id = re.search(r"\d", segment) and not re.fullmatch(r"v\d[\w.]*", segment)
        return bool(trial_id in segment or is_id or re.search(r"[^\w.~-]", segment))

    segments = ("*" if varies(segment) else segment for segment in request.path.split("/"))
    return f"{request.method} {'/'.join(segments)}"


def _line(key: str, value: str, comment: str = "") -> str:
    return f"{key} = {tomlkit.string(value).as_string()}" + (
        f"  # {comment}\n" if comment else "\n"
    )


def _stub(route: str) -> str:
    if route.startswith("CONNECT"):
        return "\n[[stub]]\n" + _line("match", route, "Always refused. Can it go to {standin}?")
    return (
        f"\n[[stub]]\n{_line('match', route)}json = {{}}  # Fill in what the application reads.\n"
    )


def _effect(
    route: str, request: Incoming, approved: bool, app: Application, names: set[str]
) -> str:
    words = re.findall(r"[A-Za-z][\w-]{0,40}", route.partition(" ")[2], re.ASCII)
    recorded = request.method == "RECORD"
    stem = (
        request.path
        if recorded
        else (words[-1] if words else "effect").removesuffix("s") or "effect"
    )
    name = next(
        n for n in (stem, *(f"{stem}-{i}" for i in range(2, len(names) + 3))) if n not in names
    )
    names.add(name)
    text = "\n[[effect]]\n" + _line("name", name) + ("" if recorded else _line("match", route))
    own = [field for field, value in request.fields.items() if app.values["id"] in value]
    if own:
        identity = min(own, key=lambda field: (field == "path", len(request.fields[field])))
        text += _line("identity", identity, "What makes two requests the same effect.")
    if request.key:
        text += _line(
            "provider", "stripe-v1", 'It sent a key. Use "none" if the provider ignores it.'
        )
    if approved:
        text += _line("needs", "approval")
    return text + '# repeat = "allowed"  # If doing it twice does no harm.\n'
