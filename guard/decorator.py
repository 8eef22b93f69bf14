"""The `@once` decorator, for plain and async functions."""

import asyncio
import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, Literal, TypeVar, cast, overload

from resume_conform.guard.arguments import Describer
from resume_conform.guard.errors import GuardError, InFlight
from resume_conform.guard.protocol import Call, Policy, Work
from resume_conform.guard.steps import Background, blocking
from resume_conform.guard.stores import Address

F = TypeVar("F", bound=Callable[..., Any])

_working_on: ContextVar[tuple[str, ...]] = ContextVar("provider_keys", default=())


def operation_id() -> str:
    """The idempotency key of the guarded call, or of the reconciler, that is running."""
    if not (keys := _working_on.get()):
        raise GuardError("operation_id() works only inside a guarded function or its reconciler.")
    return keys[-1]


@overload
def once(function: F, /) -> F: ...


@overload
def once(
    *,
    identity: str | Sequence[str] | None = None,
    key: Callable[..., object] | None = None,
    ignore: str | Sequence[str] = (),
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
    reconcile: Callable[..., object] | None = None,
    honours_key: bool = False,
    window: timedelta | None = None,
    ttl: timedelta | None = None,
    in_flight: Literal["wait", "raise", "run"] = "wait",
) -> Callable[[F], F]: ...


def once(
    function: F | None = None,
    /,
    *,
    identity: str | Sequence[str] | None = None,
    key: Callable[..., object] | None = None,
    ignore: str | Sequence[str] = (),
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
    reconcile: Callable[..., object] | None = None,
    honours_key: bool = False,
    window: timedelta | None = None,
    ttl: timedelta | None = None,
    in_flight: Literal["wait", "raise", "run"] = "wait",
) -> F | Callable[[F], F]:
    """Let the function take effect once for each identity, and replay its result after that.

    identity: the parameters that say which effect this is. The default is all of them.
    key: in place of identity, a function of the same arguments.
    ignore: parameters that are neither compared nor stored, such as a client or `self`.
    name: what the function is stored as. The default is its own name.
    store: a sqlite, postgresql or redis URL.
    reconcile: given the same arguments, asks the provider: `Done`, `NotDone` or `CannotTell`.
    honours_key: the provider ignores a second request with the same `operation_id()`.
    window: how long the provider remembers a key.
    ttl: how long after it finished an operation may happen anew.
    in_flight: what to do while another call is at work on it.
    """
    if in_flight not in ("wait", "raise", "run"):
        raise ValueError(f"in_flight is 'wait', 'raise' or 'run', not {in_flight!r}.")
    if honours_key and window is None:
        raise ValueError("honours_key needs a window: how long does the provider keep a key?")
    if identity is not None and key is not None:
        raise ValueError("Give identity or key, not both.")
    for option, given in (("key", key), ("reconcile", reconcile)):
        if given is not None and not callable(given):
            raise TypeError(f"{option} takes a function, not {given!r}.")
    policy = Policy(
        reconciles=reconcile is not None,
        honours_key=honours_key,
        window=_seconds("window", window),
        ttl=_seconds("ttl", ttl),
        in_flight=in_flight,
    )
    address = Address(store)

    def decorate(function: F) -> F:
        describe = Describer(function, name=name, identity=identity, key=key, ignore=ignore)

        def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
            wanted = describe(args, kwargs)
            if any(held.startswith(wanted.id) for held in _working_on.get()):
                raise InFlight(f"{wanted.name} was called from within itself, with one identity.")
            return Call(wanted, address.store, policy)

        wrap = _wrap_async if inspect.iscoroutinefunction(function) else _wrap_blocking
        return cast(F, functools.wraps(function)(wrap(function, reconcile or function, prepare)))

    return decorate if function is None else decorate(function)


_Prepare = Callable[[tuple[Any, ...], dict[str, Any]], Call]


def _wrap_blocking(
    function: Callable[..., Any], reconcile: Callable[..., Any], prepare: _Prepare
) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(reconcile):
        raise TypeError("An async reconciler needs an async function.")

    def guarded(*args: Any, **kwargs: Any) -> Any:
        call = prepare(args, kwargs)
        with blocking(call.protocol()) as steps:
            for step in steps:
                with step, _with_operation_id(step.work):
                    work = function if step.work.what == "call" else reconcile
                    step.value = _refuse_coroutine(work(*args, **kwargs))
        return call.result

    return guarded


def _wrap_async(
    function: Callable[..., Any], reconcile: Callable[..., Any], prepare: _Prepare
) -> Callable[..., Any]:
    async def ask(*args: Any, **kwargs: Any) -> Any:
        finding = await asyncio.to_thread(lambda: reconcile(*args, **kwargs))
        return await finding if inspect.isawaitable(finding) else finding

    async def guarded(*args: Any, **kwargs: Any) -> Any:
        async def do(work: Work) -> Any:
            target = function if work.what == "call" else ask
            with _with_operation_id(work):
                return _refuse_coroutine(await target(*args, **kwargs))

        call = prepare(args, kwargs)
        await Background(call.protocol(), do).wait()
        return call.result

    return guarded


def _refuse_coroutine(value: Any) -> Any:
    if inspect.iscoroutine(value):  # Its work has not been done, and must not count as done.
        value.close()
        raise TypeError("It returned a coroutine. Await that, in an 'async def'.")
    return value


@contextlib.contextmanager
def _with_operation_id(work: Work) -> Iterator[None]:
    token = _working_on.set((*_working_on.get(), work.provider_key))
    try:
        yield
    finally:
        _working_on.reset(token)


def _seconds(option: str, span: timedelta | None) -> float | None:
    if span is None:
        return None
    if not isinstance(span, timedelta):
        raise TypeError(f"{option} takes a timedelta, not {span!r}.")
    if span <= timedelta(0):
        raise ValueError(f"{option} must be longer than zero.")
    return span.total_seconds()
