"""The guard's operations, for an operator."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from resume_conform.guard.operator import Sighting
from resume_conform.reports.screen import Screen

_STYLES = {"done": "green", "needs-human": "bold red", "unknown": "yellow"}
_NEXT = {
    "needs-human": "Ask the provider, then run 'guard resolve' with --done JSON or --not-done.",
    "unknown": "No call is at work on it. The next one will try to settle it.",
    "not-done": "The next call will send it.",
}
_ID_SHOWN = 12


def show_list(screen: Screen, found: Sequence[Sighting]) -> None:
    for seen in found:
        operation = seen.operation
        screen.line(
            f"{operation.id[:_ID_SHOWN]}  ",
            (f"{seen.state:11}", _STYLES.get(seen.state, "")),
            f"  {_time(operation.log[-1].at)}  {operation.name} {_json(operation.identity):.200}",
        )
    counts = Counter(seen.state for seen in found).most_common()
    screen.line(", ".join(f"{count} {state}" for state, count in counts) or "No operations", ".")


def show_one(screen: Screen, seen: Sighting) -> None:
    operation = seen.operation
    screen.line((operation.name, "bold"), f" {_json(operation.identity)}")
    screen.line("state      ", (seen.state, _STYLES.get(seen.state, "")))
    screen.line(f"key        {operation.provider_key}")
    screen.line(f"arguments  {_json(operation.arguments)}")
    if operation.unstorable:
        screen.line(f"result     not stored: {operation.unstorable}")
    elif seen.state == "done":
        screen.line(f"result     {_json(operation.result)}")
    screen.line()
    for entry in operation.log:
        screen.line(f"{_time(entry.at)}  {entry.what:11}  ", (entry.by, "dim"))
        if entry.detail:
            screen.paragraph(entry.detail, indent=4)
    if seen.state in _NEXT:
        screen.line()
        screen.paragraph(_NEXT[seen.state])


def _time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}Z"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
