"""The `resume-conform` command."""

import contextlib
import io
import os
import sys
import traceback
from typing import Annotated

from resume_conform import __version__
from resume_conform.cli.status import Status
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.ledger.errors import UnreadableLedger

TRACEBACK_VARIABLE = "RESUME_CONFORM_TRACEBACK"


def main() -> None:
    """Run a command. No exception escapes, since Python's status for one is a failed gate's."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run_command()
        print(end="", flush=True)
    except BaseException as error:
        status = _report(error)
        # Output that cannot be written is dropped now, or Python would fail on it again at exit.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError):
                stream.close()
    sys.exit(status)


def _report(error: BaseException) -> Status:
    """Describe a failure in one line on standard error, and return its exit status."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, KeyboardInterrupt):
        return Status.INTERRUPTED
    message = str(error)
    if not isinstance(error, UsageError | UnreadableLedger | SetupError | OSError):
        message = f"Unexpected {error!r:.300}. Set {TRACEBACK_VARIABLE}=1 to see the traceback."
    # This does not use `printable`, whose module may be the one that failed to import.
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    with contextlib.suppress(OSError):
        if os.environ.get(TRACEBACK_VARIABLE):
            traceback.print_exception(error)
        print(f"Error: {line}", file=sys.stderr)
    return Status.USAGE if isinstance(error, UsageError | UnreadableLedger) else Status.INCOMPLETE


def _run_command() -> int:
    """Return the command's exit status. The imports are here so that `main` sees their failures."""
    if sys.platform == "win32":
        raise UsageError("resume-conform needs Unix signals. On Windows, use WSL.")
    import typer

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
        scenario,
        smoke,
    )

    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command, summary in (
        ("run", run.run, "Put frameworks through the scenarios, and print the matrix."),
        ("check", check.check, "Crash-test your own agent."),
        ("init", init.init, "Draft the config for 'check'."),
        ("explain", explain.explain, "Show one result as a timeline."),
        ("report", report.report, "Render stored runs as one report."),
        ("diff", diff.diff, "Compare two releases, runs or frameworks."),
        ("bisect", bisect.bisect, "Find the release at which a verdict changes."),
        ("replay", replay.replay, "Run one stored result again."),
        ("rescore", rescore.rescore, "Judge a stored ledger again."),
        ("baseline", baseline.baseline, "Write a run's results as the ones to expect."),
        ("merge", merge.merge, "Put the shards of a run together."),
        ("race", race.race, "Measure how long a second approval is acted on too."),
        ("smoke", smoke.smoke, "Check that an adapter is wired correctly."),
        ("list", listing.listing, "List what there is to run."),
        ("scenario", scenario.scenario, "Print a built-in scenario, to edit and run."),
        ("envs", envs.envs, "List or prune the cached environments."),
    ):
        app.command(name, short_help=summary)(command)
    app.add_typer(guard.app, name="guard")

    def print_version(asked: bool) -> None:
        if asked:
            print(f"resume-conform {__version__}")
            raise typer.Exit

    @app.callback()
    def about(
        version: Annotated[
            bool,
            typer.Option(
                "--version", callback=print_version, is_eager=True, help="Show the version."
            ),
        ] = False,
    ) -> None:
        """Kill, pause and resume agent workflows, and see whether they pay twice, lose an approval
        or get stuck.

        Start with: resume-conform run --framework langgraph
        """

    try:
        app(prog_name="resume-conform")
    except SystemExit as stop:
        # Typer and Rich exit with 1 on a broken pipe or an abort. Only a command may choose that.
        if isinstance(stop.__context__, typer.Exit):
            return stop.__context__.exit_code
        if stop.code == Status.USAGE:
            return Status.USAGE
        raise stop.__context__ or stop from None
    return Status.OK
