"""The `resume-conform` command."""

import contextlib
import io
import os
import sys
import traceback

from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.conformance.status import Status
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

    from resume_conform.cli.commands import app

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
