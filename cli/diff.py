"""`resume-conform diff`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from resume_conform.cli import options
from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.status import Status


class DiffFormat(StrEnum):
    TERMINAL = "terminal"
    MARKDOWN = "markdown"
    HTML = "html"
    JSON = "json"


def diff(
    before: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="A run's folder, a results.json, or a target such as langgraph@1.0.10.",
        ),
    ],
    after: Annotated[str | None, typer.Argument(metavar="B", help="The same.")] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Compare every pair of targets in the one run A.")
    ] = False,
    adapters: options.Adapters = None,
    variants: options.Variants = None,
    scenarios: options.Scenarios = None,
    backends: options.Backends = None,
    deep: options.Deep = False,
    dsn: options.Dsn = None,
    jobs: options.Jobs = None,
    repeat: options.Repeat = 1,
    timeout: options.Timeout = 30.0,
    cold: options.Cold = False,
    format: Annotated[DiffFormat, typer.Option()] = DiffFormat.TERMINAL,
    out: options.OutFile = None,
) -> None:
    """Show what changes from A to B: two releases, two runs or two frameworks.

    A side that is a target is run first. Between two releases, runs are also parked on A and
    resumed on B, and the other way round. Exit status: 0 nothing got worse; 1 a regression, lost
    coverage or a harmful upgrade; 2 wrong usage; 3 some cases have no verdict.
    """
    from resume_conform.cli.formats import emit_document
    from resume_conform.cli.output import emit, refuse_to_overwrite
    from resume_conform.cli.progress import showing_progress
    from resume_conform.conformance.frameworks.selection import TargetOptions
    from resume_conform.conformance.results import diff as comparing
    from resume_conform.conformance.results.loading import load_results
    from resume_conform.conformance.runs.diff import compare, narrowed
    from resume_conform.conformance.runs.run import Request
    from resume_conform.reports.diff_json import as_json
    from resume_conform.reports.diff_report import diff_document, pairwise_document

    if pairwise == bool(after):
        raise UsageError("Give two sides, as in 'diff A B', or one run with --pairwise.")
    refuse_to_overwrite(
        out, *(Path(side) for side in (before, after) if side and Path(side).exists())
    )
    request = Request(
        targets=TargetOptions(variants=variants or (), backends=backends or (), dsn=dsn, cold=cold),
        scenarios=scenarios or (),
        deep=deep,
        repeat=repeat,
        jobs=jobs,
        timeout=timeout,
    )
    if after:
        with showing_progress() as progress:
            comparison = compare(before, after, request, progress)
        pairs, document = comparison.pairs, diff_document(comparison)
        worse = any(change in comparing.WORSE for change in comparing.count_changes(pairs))
        status = (
            Status.GATE_FAILED if worse else Status.INCOMPLETE if comparison.has_gaps else Status.OK
        )
    else:
        run = narrowed(load_results(Path(before)), request, set())
        pairs = comparing.pairwise(run)
        document = pairwise_document(before, pairs)
        status = Status.INCOMPLETE if run.unmeasured else Status.OK
    if format is DiffFormat.JSON:
        emit(as_json(pairs, pairwise=pairwise, lead=document.lead or document.conclusion), out)
    else:
        emit_document(document, options.Format(format), out)
    raise typer.Exit(status)
