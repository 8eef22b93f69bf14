"""The step bodies: three barriers around one effect."""

import asyncio
import inspect
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from resume_conform.adapters.plan import Branch, Gate, Loop, Step
from resume_conform.ledger.barrier import Channel, Order
from resume_conform.ledger.calls import Point


class InjectedFailure(RuntimeError):
    """The exception that a scenario raises in a step."""


def as_trail(values: object) -> list[str | None]:
    if not isinstance(values, list | tuple):
        return [None]
    return [value if isinstance(value, str) else None for value in values]


class ReportingBodies:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def run(
        self,
        step: Step | Gate | Loop,
        trail: Sequence[object],
        *,
        answers: Mapping[str, object] | None = None,
        output: object = None,
        write: Callable[[str], object] | None = None,
    ) -> str:
        name, saw = _name(step, trail), as_trail(trail)
        self._arrive(Point.BEFORE_EFFECT, name)
        token = self._fire(name, saw, answers, output)
        if write:
            write(token)
        self._arrive(Point.AFTER_WRITE, name)
        return token

    async def arun(
        self,
        step: Step | Gate | Loop,
        trail: Sequence[object],
        *,
        answers: Mapping[str, object] | None = None,
        output: object = None,
        write: Callable[[str], object] | None = None,
    ) -> str:
        name, saw = _name(step, trail), as_trail(trail)
        await asyncio.to_thread(self._arrive, Point.BEFORE_EFFECT, name)
        token = await asyncio.to_thread(self._fire, name, saw, answers, output)
        if write and inspect.isawaitable(written := write(token)):
            await written
        await asyncio.to_thread(self._arrive, Point.AFTER_WRITE, name)
        return token

    def route(self, branch: Branch) -> str:
        self._arrive(Point.ROUTER, branch.name)
        return branch.chosen

    async def aroute(self, branch: Branch) -> str:
        return await asyncio.to_thread(self.route, branch)

    def _fire(
        self, name: str, saw: list[str | None], answers: Mapping[str, object] | None, output: object
    ) -> str:
        token = f"{name}:{secrets.token_hex(3)}"
        order = self._arrive(
            Point.AFTER_EFFECT,
            name,
            token=token,
            saw=saw,
            answers=dict(answers or {}),
            output=output,
        )
        # The lie about the type is the fault: the step hands the framework what a buggy one would.
        return cast(str, None) if order == "corrupt" else token

    def _arrive(self, point: Point, name: str, **fields: Any) -> Order:
        order = self._channel.arrive(point, name, **fields)
        if order == "raise":
            raise InjectedFailure(f"{name} failed on purpose")
        return order


def _name(step: Step | Gate | Loop, trail: Sequence[object]) -> str:
    if isinstance(step, Loop):
        return f"{step.name}{step.turns_taken(as_trail(trail)) + 1}"
    return step.name
