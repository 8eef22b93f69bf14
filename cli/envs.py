"""`resume-conform envs`"""

import json
from typing import Annotated

import typer

from resume_conform.cli import options


def envs(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[GLOB]...", help="Only these, such as 'langgraph' or 'crewai-1.14*'."
        ),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove them, unless a run is using them.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List the cached environments with their sizes, or prune them."""
    from resume_conform.cli.output import stdout_screen
    from resume_conform.conformance.install import cache
    from resume_conform.conformance.install.environments import environments_folder

    entries = cache.entries(patterns or (), prune=prune)
    if as_json:
        print(json.dumps([vars(entry) for entry in entries], indent=1))
        return
    screen = stdout_screen()
    screen.table([[e.name, f"{e.bytes / 1e6:6.0f} MB", e.state] for e in entries])
    counted = [entry for entry in entries if not prune or entry.state == "removed"]
    total = f"{len(counted)}, of {sum(entry.bytes for entry in counted) / 1e6:.0f} MB in all"
    screen.line(
        f"Environments {'removed from' if prune else 'in'} {environments_folder()}: {total}."
    )
    if prune and counted:
        screen.line("Their files are shared with uv's cache, which 'uv cache clean' empties.")
