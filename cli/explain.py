"""`resume-conform explain`"""

from typing import Annotated

import typer

from resume_conform.cli import options


def explain(
    run: options.Run,
    case: options.Case,
    point: Annotated[
        str | None, typer.Option(metavar="NAME", help="This point of a sweep. Default: the worst.")
    ] = None,
    trial: Annotated[
        int | None, typer.Option(metavar="N", help="This trial. Default: the worst.")
    ] = None,
) -> None:
    """Show one result as a timeline, beside what the framework reported."""
    from contextlib import closing

    from resume_conform.cli.output import stdout_screen
    from resume_conform.conformance.results.folder import RunFolder
    from resume_conform.conformance.results.lookup import find_case, telling_trial
    from resume_conform.conformance.results.rescore import load_so_far
    from resume_conform.reports.explanation import show_settings, show_timeline, show_verdicts

    stored, folder = load_so_far(run), RunFolder.of(run)
    results = find_case(stored, case)
    with closing(folder.open_ledger()) as ledger:
        shown = telling_trial(ledger, results, point, trial)
    screen = stdout_screen()
    show_verdicts(screen, results)
    show_settings(screen, next(t for t in stored.targets if t.target_id == results[0].target_id))
    if shown and shown.history.calls:
        show_timeline(screen, shown, folder.evidence(shown.number))
