"""Reads a plan from plain data, as scenario files and the worker protocol write it."""

from collections.abc import Iterable, Mapping
from typing import Any

from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step


def read_plan(data: Iterable[Mapping[str, Any]]) -> Plan:
    """The data must have been validated."""
    return tuple(map(_shape, data))


def _shape(data: Mapping[str, Any]) -> Shape:
    match data:
        case {"approval": name, "asks": asks}:
            return Approval(name, tuple(asks), Step(data["before"]) if "before" in data else None)
        case {"parallel": names}:
            return Parallel(tuple(map(Step, names)))
        case {"loop": name, "turns": turns}:
            return Loop(name, turns)
        case {"branch": name, "arms": arms, "chosen": chosen}:
            return Branch(name, tuple(map(Step, arms)), chosen)
        case {"nested": name, "plan": inner}:
            return Nested(name, read_plan(inner))
    return Step(data["step"], data.get("takes_output", False), data.get("repeats"))
