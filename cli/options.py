"""The options that more than one command has."""

import math
from pathlib import Path
from typing import Annotated

import typer


def _positive(seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise typer.BadParameter("must be a number of seconds above 0.")
    return seconds


Frameworks = Annotated[
    list[str] | None,
    typer.Option(
        "--framework",
        metavar="NAME[@VERSION]",
        help="A framework; repeatable. VERSION is exact, 'latest' or a range such as '>=1.1,<1.2'.",
    ),
]
Variants = Annotated[
    list[str] | None, typer.Option("--variant", metavar="GLOB", help="Only these variants.")
]
Backends = Annotated[
    list[str] | None,
    typer.Option("--backend", metavar="GLOB", help="These stores, in place of the default one."),
]
Pins = Annotated[
    list[str] | None, typer.Option("--with", metavar="REQUIREMENT", help="Pin a companion package.")
]
Python = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Use this environment as it is, and install nothing."),
]
Dsn = Annotated[
    str | None,
    typer.Option(
        "--dsn",
        metavar="DSN",
        envvar="RESUME_CONFORM_DSN",
        help="Use this PostgreSQL server, in place of a throwaway one.",
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run's folder. Default: a new one in .resume-conform/."),
]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=256, metavar="N", help="Trials at once. Default: 2 a core.")
]
Timeout = Annotated[
    float, typer.Option(metavar="SECONDS", callback=_positive, help="The limit on any one wait.")
]
Cold = Annotated[bool, typer.Option("--cold", help="Start a new interpreter for every process.")]
