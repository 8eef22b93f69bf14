"""Renders a document as one HTML file that needs no network."""

from pathlib import Path

import jinja2

from resume_conform.reports.document import Document
from resume_conform.reports.wording import printable

_TEMPLATES = Path(__file__).parent / "templates"


def as_html(document: Document) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = (_TEMPLATES / "cells.js").read_text()  # Jinja would take its braces for expressions.
    return environment.get_template("page.html").render(document=document, script=script) + "\n"
