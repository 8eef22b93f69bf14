"""Where a command's output goes."""

import io
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.files import real_destination, write_atomically
from resume_conform.reports.screen import Screen


def stdout_screen() -> Screen:
    return Screen(Console(highlight=False))


def refuse_to_overwrite(out: Path | None, *inputs: Path | None) -> None:
    """Refuse an `--out` that is one of the inputs. Each is a file, or the folder of a run."""
    destination = real_destination(out) if out else None
    for path in filter(None, inputs):
        folder = path if path.is_dir() else path.parent
        own = [path, folder, folder / "results.json", folder / "ledger.sqlite"]
        if destination in [file.resolve() for file in own if file.exists()]:
            raise UsageError(f"--out {out} would overwrite one of the inputs.")


def emit(content: str | Callable[[Screen], None], out: Path | None) -> None:
    """Write text, or what is drawn on a screen, to a file or else to standard output."""
    if isinstance(content, str):
        if out:
            write_atomically(out, content)
        else:
            sys.stdout.flush()
            sys.stdout.buffer.write(content.encode())  # These formats are UTF-8 in any locale.
    elif out:
        page = io.StringIO()
        content(Screen(Console(file=page, width=100, color_system=None)))
        write_atomically(out, page.getvalue())
    else:
        content(stdout_screen())
