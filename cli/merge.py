"""`resume-conform merge`"""

from pathlib import Path
from typing import Annotated

import typer

from resume_conform.cli import options


def merge(
    shards: Annotated[
        list[Path], typer.Argument(metavar="SHARD...", help="Every part made with 'run --shard'.")
    ],
    out: options.Out = None,
    strict: options.Strict = False,
    baseline: options.BaselineFile = None,
    edition: options.Edition = None,
) -> None:
    """Put the shards of a run together. A missing or repeated one is refused."""
    from resume_conform.cli.formats import show_new_run
    from resume_conform.cli.output import refuse_to_overwrite
    from resume_conform.conformance.results import merge as merging
    from resume_conform.conformance.results.gate import Gate

    refuse_to_overwrite(out, *shards)
    gate = Gate.of(strict, baseline, edition)
    folder, results = merging.merge(shards, out)
    raise typer.Exit(show_new_run(folder.path, results, gate))
