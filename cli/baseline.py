"""`resume-conform baseline`"""

from pathlib import Path
from typing import Annotated

import typer

from resume_conform.cli import options


def baseline(
    run: options.Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The TOML file to write or update.")],
) -> None:
    """Write a run's results as the ones to expect, for 'run --baseline'.

    Updating a file keeps its comments, its racy marks and its entries for other cases.
    """
    from resume_conform.cli.output import stdout_screen
    from resume_conform.conformance.results.baseline import load_baseline, update_baseline
    from resume_conform.conformance.results.loading import load_results

    results = load_results(run)
    changed, moves = update_baseline(out, results)
    screen = stdout_screen()
    for move in moves:
        screen.paragraph(move)
    for stray in load_baseline(out).strays(results):
        screen.paragraph(f"{stray} matches no known case, and fails the gate. Remove it.")
    screen.line(f"{out}: {changed} of {len(results.results)} entries written, the rest unchanged.")
