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
) -> None:
    """Put the shards of a run together. A missing or repeated one is refused."""
    from resume_conform.cli.gates import Gates
    from resume_conform.cli.output import refuse_to_overwrite
    from resume_conform.conformance.results import merge as merging

    refuse_to_overwrite(out, *shards)
    gates = Gates.of(strict, baseline)
    folder, results = merging.merge(shards, out)
    raise typer.Exit(gates.show(folder.path, results))
