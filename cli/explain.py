"""`resume-conform explain`"""

from pathlib import Path
from typing import Annotated

import typer


def explain(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    case: Annotated[
        str,
        typer.Argument(
            metavar="CASE",
            help="Enough of framework@version/variant/backend/scenario/property to pick one case.",
        ),
    ],
    point: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show this point of a sweep.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="Show this trial. Default: the worst.")
    ] = None,
) -> None:
    """Show one result as a timeline, beside what the framework reported."""
    from contextlib import closing

    from resume_conform.cli.progress import stdout_screen
    from resume_conform.conformance.folder import RunFolder, load_results
    from resume_conform.conformance.lookup import find_case, telling_trial
    from resume_conform.reports.explanation import show_timeline, show_verdicts

    results, folder = find_case(load_results(run), case), RunFolder.of(run)
    with closing(folder.open_ledger()) as ledger:
        shown = telling_trial(ledger, results, point, trial)
    screen = stdout_screen()
    show_verdicts(screen, results)
    if shown and shown.history.calls:
        show_timeline(screen, shown.title, shown.history, folder.evidence(shown.number))
