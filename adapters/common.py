"""Helpers that several of the built-in adapters share."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from resume_conform.adapters.driver import Outcome
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step
from resume_conform.adapters.snapshots import Snapshots

S = TypeVar("S", Step, Approval, Loop, Branch, Nested)
T = TypeVar("T")

LATEST = "latest"
NOTHING_SAVED = Outcome("refused", detail="no state has been saved")


def shapes_of(plan: Plan, kind: type[S]) -> dict[str, S]:
    """Find every shape of one kind in a plan, at any depth, and index them by name."""
    found: dict[str, S] = {}
    for shape in plan:
        if isinstance(shape, kind):
            found[shape.name] = shape
        match shape:
            case Parallel(steps=inner) | Branch(arms=inner) | Nested(plan=inner):
                found |= shapes_of(inner, kind)
            case Approval(before=Step() as before):
                found |= shapes_of((before,), kind)
    return found


def output_for(shape: Shape, results: Sequence[T]) -> T | None:
    """The last of `results` if the shape is a step that takes an output, and otherwise None."""
    return results[-1] if isinstance(shape, Step) and shape.takes_output and results else None


def preimport(*modules: str) -> None:
    """Import in the fork server what a framework would import lazily in every worker.

    A module that this release lacks is skipped, since a missed import only costs time.
    """
    for module in modules:
        with suppress(ImportError):
            import_module(module)


class JsonSnapshots:
    def __init__(self, folder: Path) -> None:
        self._files = Snapshots(folder)

    def save(self, value: Any, *names: str, default: Callable[[Any], Any] | None = None) -> None:
        """Save the value under each of `names`, and then as the latest snapshot."""
        data = json.dumps(value, default=default).encode()
        for name in (*names, LATEST):
            self._files.save(data, name)

    def load(self, name: str = LATEST) -> Any:
        data = self._files.load(name)
        return None if data is None else json.loads(data)
