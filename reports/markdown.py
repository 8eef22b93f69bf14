"""GitHub-flavoured Markdown, for a pull request, a job summary or a bug report."""

import functools
import re
from collections.abc import Iterable, Sequence

from resume_conform.conformance.results.diff import between_releases
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import Results
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.reports import wording
from resume_conform.reports.differences import release_changes
from resume_conform.reports.document import Document
from resume_conform.reports.matrix import Cell, matrix_of
from resume_conform.reports.wording import printable, sentence

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_SPECIAL = re.compile(r"[\\`*_\[\]|~$#&<>]")


@functools.lru_cache(maxsize=4096)
def escaped(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), printable(text))


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of cells that are Markdown already."""
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def text_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return _table(columns, ([escaped(cell) for cell in row] for row in rows))


def _code(commands: list[str]) -> str:
    text = "\n".join(map(printable, commands))
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _cell(cell: Cell) -> str:
    return f"**{escaped(cell.text)}**" if cell.verdict is Verdict.FAIL else escaped(cell.text)


def matrix_markdown(run: Results, *, key: bool = True) -> str:
    matrix = matrix_of(run)
    rows = [
        [escaped(f"{title} {row.label}"), *map(_cell, row.cells)]
        for title, section in matrix.sections.items()
        for row in section
    ]
    table = _table(["Target", *map(escaped, matrix.properties)], rows)
    words = [f"**{name}** {meaning}" for name, meaning in matrix.meanings.items()]
    words += [f"**{escaped(word)}** {meaning}" for word, meaning in matrix.legend.items()]
    return f"{table}\n\n{'; '.join(words)}." if key else table


def run_markdown(runs: Runs, departures: dict[str, str], conclusion: str) -> str:
    run = runs.results
    blocks = ["## Resume conformance", escaped(conclusion)]
    if departures:
        listed = departures.items()
        blocks += ["### Departures from the baseline", text_table(("Case", "Departure"), listed)]
    blocks.append(matrix_markdown(run))
    if changes := release_changes(between_releases(run)):
        blocks += [
            "### Changed between releases",
            text_table(("Case", "Before", "After"), changes),
        ]
    for headline, findings in wording.findings(run).items():
        blocks.append(f"### {escaped(headline)}")
        for finding in findings:
            url = wording.web_address(finding.promise)
            promise = escaped(finding.advice)
            blocks += [
                f"**{escaped(finding.where)}**: " + escaped(" ".join(finding.account(run))),
                promise + (f" <{url}>" if url else ""),
                _code(finding.commands(runs)),
            ]
    for gap in wording.gaps(run):
        blocks += [
            f"### {escaped(gap.headline(run))}",
            "Reason: " + escaped(sentence(gap.outcome.summary)),
        ]
    return "\n\n".join([*blocks, *map(escaped, wording.notes(run))]) + "\n"


def document_markdown(document: Document) -> str:
    blocks = [f"## {escaped(document.title)}", escaped(document.conclusion)]
    for section in document.sections:
        blocks.append(f"### {escaped(section.heading)}")
        blocks += [escaped(section.text)] if section.text else []
        blocks += [text_table(section.columns, section.rows)] if section.rows else []
    return "\n\n".join(blocks) + "\n"
