"""Turns a call's arguments into an id that is the same in every process, on every host."""

import dataclasses
import hashlib
import json
import numbers
from collections.abc import Iterable, Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def operation_key(name: str, identity: Any) -> str:
    """Stored operations are found by this, so neither it nor `plain` may ever change its output."""
    return hashlib.sha256(canonical([name, identity]).encode()).hexdigest()[:32]


def canonical(value: Any) -> str:
    """Encode JSON as text for comparison. Python's `==` would not do, because True == 1."""
    return _ENCODER.encode(value)


def plain(value: object) -> Any:
    """Convert a value to JSON, such that equal values give equal JSON.

    There is no fallback on `repr`, which may hold an address and so differ in the next process.
    """
    if type(value) in (str, int):
        return value
    match value:
        case Enum():
            return plain(value.value)
        case None | bool() | str():
            return value
        case numbers.Integral():
            return int(value)
        case float():
            return int(value) if value.is_integer() else value
        case list() | tuple():
            return [plain(item) for item in value]
        case Mapping():
            return {_text(plain(key)): plain(item) for key, item in value.items()}
        case Set():
            return sorted(map(plain, value), key=canonical)
        case Decimal():
            digits = f"{value:f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return plain(value.total_seconds())
        case UUID() | PurePath():
            return str(value)
        case bytes():
            return f"sha256:{hashlib.sha256(value).hexdigest()}"
    # Include the class's name, since Charge(5) is not Refund(5).
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {type(value).__name__: plain(fields)}
    if hasattr(type(value), "model_dump") and isinstance(value, Iterable):
        # A pydantic model. model_dump() would drop the fields of a subclass, so iterate instead.
        return {type(value).__name__: plain(dict(value))}
    raise TypeError(f"a value of type {type(value).__name__} has no form that outlasts the process")


def _text(key: Any) -> str:
    return key if isinstance(key, str) else canonical(key)
