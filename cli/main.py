"""The `resume-conform` command."""

import contextlib
import io
import sys
from typing import Annotated

import typer

from resume_conform import __version__
from resume_conform.cli import (
    baseline,
    bisect,
    check,
    diff,
    envs,
    explain,
    guard,
    init,
    listing,
    merge,
    race,
    replay,
    report,
    rescore,
    run,
    smoke,
)
from resume_conform.cli.status import Status
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.ledger.errors import UnreadableLedger

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(check.check)
app.command()(init.init)
app.command()(explain.explain)
app.command("list")(listing.listing)
app.command()(smoke.smoke)
app.command()(race.race)
app.command()(diff.diff)
app.command()(bisect.bisect)
app.command()(baseline.baseline)
app.command()(merge.merge)
app.command()(report.report)
app.command()(replay.replay)
app.command()(rescore.rescore)
app.command()(envs.envs)
app.add_typer(guard.app, name="guard")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"resume-conform {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Kill, pause and resume agent workflows, and see whether they pay twice, lose an approval or
    get stuck.

    Start with: resume-conform run --framework langgraph
    """


def main() -> None:
    if sys.platform == "win32":
        print("Error: resume-conform needs Unix signals. On Windows, use WSL.", file=sys.stderr)
        sys.exit(Status.USAGE)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="resume-conform")
    except (UsageError, UnreadableLedger, SetupError, OSError) as error:
        from resume_conform.reports.wording import printable

        with contextlib.suppress(OSError):
            print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(Status.INCOMPLETE if isinstance(error, SetupError | OSError) else Status.USAGE)
