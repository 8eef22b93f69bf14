"""An HTTP request as plain data, whatever its body's encoding."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from aiohttp import web

_LONGEST_VALUE = 120


@dataclass(frozen=True)
class Incoming:
    method: str
    path: str
    body: Any
    fields: dict[str, str]
    """The values by the names that `identity` uses: `path`, `body.order.id`, `query.limit`."""
    headers: dict[str, str]

    @property
    def key(self) -> str | None:
        return self.headers.get("header.idempotency-key") or None

    def matches(self, route: str) -> bool:
        method, path = route.split(" ", 1)
        return method in ("*", self.method) and fnmatchcase(self.path, path)

    def value_of(self, name: str) -> str | None:
        """The value of a field, or the values of all the fields inside it."""
        known = self.fields | self.headers
        if name in known:
            return known[name]
        inside = {key: value for key, value in known.items() if key.startswith(f"{name}.")}
        return _short(json.dumps(inside, sort_keys=True)) if inside else None


def incoming(method: str, path: str, body: Any, query: Any = None, headers: Any = None) -> Incoming:
    fields = {"path": path, **dict(_flat("body", body)), **dict(_flat("query", query or {}))}
    named = {f"header.{name.lower()}": value for name, value in (headers or {}).items()}
    return Incoming(method, path, body, fields, named)


async def read(request: web.BaseRequest) -> Incoming:
    if request.method == "CONNECT":
        return incoming("CONNECT", request.raw_path, {})
    body: Any
    if request.content_type == "multipart/form-data":
        parts = (await request.post()).items()
        body = _nested((k, v.file.read() if isinstance(v, web.FileField) else v) for k, v in parts)
    else:
        raw = await request.read()
        try:  # Whatever the content type: curl calls JSON a form unless it is told otherwise.
            body = json.loads(raw) if raw else {}
        except (ValueError, RecursionError):
            is_form = request.content_type == "application/x-www-form-urlencoded"
            body = _nested((await request.post()).items()) if is_form else _text(raw)
    query = _nested(request.query.items())
    return incoming(request.method, request.path, body, query, request.headers)


def _nested(pairs: Any) -> dict[str, Any]:
    """Nest form fields such as `metadata[order]=7`. A repeated or empty name gets a number."""
    whole: dict[str, Any] = {}
    for name, value in pairs:
        *parents, last = [name.partition("[")[0], *re.findall(r"\[([^\]]*)\]", name)]
        place = whole
        for parent in parents:
            if not isinstance(place.get(parent), dict):
                place[parent] = {}
            place = place[parent]
        place[f"{last}{len(place)}" if not last or last in place else last] = _text(value)
    return whole


def _text(value: str | bytes | bytearray) -> str:
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


def _flat(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(f"{name}.{_short(str(key))}", item)
    else:
        yield name, _short(value if isinstance(value, str) else json.dumps(value))


def _short(text: str) -> str:
    """Shorten a long value for the ledger. It ends in a hash, so unequal ones stay unequal."""
    encoded = text.encode(errors="backslashreplace")
    text = encoded.decode()
    digest = hashlib.sha256(encoded).hexdigest()[:12]
    return text if len(text) <= _LONGEST_VALUE else f"{text[:60]}...{digest}"
