"""`resume-conform report`"""

from pathlib import Path
from typing import Annotated

import typer

from resume_conform.cli import options
from resume_conform.cli.options import Format


def report(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Runs' folders, or their results.json.")
    ],
    format: Annotated[Format, typer.Option()] = Format.TERMINAL,
    out: options.OutFile = None,
    strict: options.Strict = False,
    baseline: options.BaselineFile = None,
    edition: options.Edition = None,
) -> None:
    """Render stored runs as one report.

    Runs of several releases make a version history. Where two have the same case, the one named
    later counts. The exit status is that of 'run', whatever the format.
    """
    from resume_conform.cli.formats import emit_runs
    from resume_conform.cli.output import refuse_to_overwrite
    from resume_conform.conformance.results.gate import Gate
    from resume_conform.conformance.results.loading import Runs, load_results

    refuse_to_overwrite(out, *runs, baseline)
    gate = Gate.of(strict, baseline, edition)
    loaded = Runs.of([(path, load_results(path)) for path in runs])
    raise typer.Exit(emit_runs(loaded, gate, format, out))
