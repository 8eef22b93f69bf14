"""`resume-conform guard list|show|resolve`"""

import contextlib
import json
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from resume_conform.cli import options
from resume_conform.conformance.errors import UsageError

if TYPE_CHECKING:
    from resume_conform.guard.stores import Store

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="See and settle what the guard has stored."
)


class State(StrEnum):
    NEEDS_HUMAN = "needs-human"
    UNKNOWN = "unknown"
    RUNNING = "running"
    NOT_DONE = "not-done"
    DONE = "done"


Url = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="The guard's store. Default: RESUME_CONFORM_GUARD_STORE, or else sqlite:///guard.db.",
    ),
]
Id = Annotated[str, typer.Argument(metavar="ID", help="An operation's id, or the start of it.")]


@app.command("list")
def listing(
    url: Url = None,
    states: Annotated[
        list[State] | None, typer.Option("--state", help="Only these; repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the operations, oldest first."""
    from resume_conform.cli.output import stdout_screen
    from resume_conform.guard.operator import operations
    from resume_conform.reports.operations import show_list

    with _opened(url) as store:
        found = [seen for seen in operations(store) if not states or seen.state in states]
    found.sort(key=lambda seen: seen.operation.log[-1].at)
    if as_json:
        print(json.dumps([seen.as_json() for seen in found], indent=1))
    else:
        show_list(stdout_screen(), found)


@app.command()
def show(id: Id, url: Url = None, as_json: options.Json = False) -> None:
    """Show one operation, with every attempt at it."""
    from resume_conform.cli.output import stdout_screen
    from resume_conform.guard.operator import find
    from resume_conform.reports.operations import show_one

    with _opened(url) as store:
        seen = find(store, id)
    if as_json:
        print(json.dumps(seen.as_json(), indent=1))
    else:
        show_one(stdout_screen(), seen)


@app.command()
def resolve(
    id: Id,
    url: Url = None,
    done: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="It happened, and calls will return this result."),
    ] = None,
    not_done: Annotated[
        bool, typer.Option("--not-done", help="It did not happen, and the next call may send it.")
    ] = False,
    new_key: Annotated[
        bool,
        typer.Option("--new-key", help="With --not-done, if the provider saved an error under it."),
    ] = False,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why; kept in its log.")] = "",
) -> None:
    """Settle an operation whose outcome is unknown.

    Ask the provider first, and give any request that is still on its way time to arrive.
    """
    from resume_conform.cli.output import stdout_screen
    from resume_conform.guard import Done, NotDone, operator
    from resume_conform.reports.operations import show_one

    if (done is not None) == not_done:
        raise UsageError("Give either --done with the result as JSON, or --not-done.")
    if new_key and not not_done:
        raise UsageError("--new-key goes with --not-done.")
    finding = NotDone() if done is None else Done(_result(done))
    with _opened(url) as store:
        id = operator.find(store, id).operation.id
        operator.resolve(store, id, finding, note, new_key=new_key)
        show_one(stdout_screen(), operator.find(store, id))


def _result(typed: str) -> object:
    try:
        return json.loads(json.dumps(json.loads(typed), allow_nan=False))
    except (ValueError, RecursionError) as error:
        example = """'{"id": "re_1"}', '"text"' or null"""
        raise UsageError(f"--done takes JSON, such as {example}: {error}.") from None


@contextlib.contextmanager
def _opened(url: str | None) -> Iterator["Store"]:
    from resume_conform.guard import GuardError
    from resume_conform.guard.stores import Address

    try:
        store = Address(url).store
        if not store.exists():
            raise UsageError(f"No guard has stored anything in {store}. Name its --store.")
        yield store
    except GuardError as error:
        raise UsageError(str(error)) from None
