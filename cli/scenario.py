"""`resume-conform scenario`"""

from typing import Annotated

import typer


def scenario(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of 'list scenarios'.")],
) -> None:
    """Print a built-in scenario as a TOML file, to edit and give to 'run --scenario-file'."""
    from resume_conform.conformance.errors import unknown
    from resume_conform.scenarios.catalogue import SCENARIOS, text_of

    if name.lower() not in SCENARIOS:
        raise unknown("scenario of 'run'", name, SCENARIOS)
    print(text_of(name.lower()), end="")
