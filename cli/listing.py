"""`resume-conform list`"""

import json
from enum import StrEnum
from typing import Annotated

import typer

from resume_conform.cli import options


class Topic(StrEnum):
    FRAMEWORKS = "frameworks"
    VARIANTS = "variants"
    REMEDIES = "remedies"
    SCENARIOS = "scenarios"
    CHECKS = "checks"
    PROPERTIES = "properties"


def listing(
    topic: Annotated[Topic | None, typer.Argument(help="Default: all.")] = None,
    adapters: options.Adapters = None,
    as_json: options.Json = False,
) -> None:
    """List the frameworks, variants, remedies, scenarios, checks and properties."""
    from resume_conform.cli.output import stdout_screen
    from resume_conform.reports.inventory import inventory, show_inventory

    entries = {name: rows for name, rows in inventory().items() if topic in (None, name)}
    if as_json:
        print(json.dumps(entries, indent=1))
    else:
        show_inventory(stdout_screen(), entries)
