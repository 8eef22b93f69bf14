"""Renders a document in the terminal, with its conclusion as the last line."""

from collections.abc import Sequence

from resume_conform.reports import document
from resume_conform.reports.document import Block, Document, Grid, Moment, Table
from resume_conform.reports.screen import STYLES, Screen, Styled, wrap

_MARK_STYLES = {
    "call": "bold",
    "duplicate": "bold red",
    "kill": "bold red",
    "fault": "yellow",
    "store": "cyan",
}


def show_document(screen: Screen, report: Document, aside: str = "") -> None:
    """The aside stands just above the conclusion. Neither they nor the lead are wrapped, so that
    scripts can read them."""
    if report.lead:
        screen.line((report.lead, "bold"))
        screen.gap()
    blocks = [*report.body, *report.remarks]
    if not blocks or not isinstance(blocks[0], Grid):  # A matrix opens a report better.
        screen.paragraph(report.title, style="bold")
        screen.gap()
    show_blocks(screen, blocks)
    if aside:
        screen.line(aside)
    screen.line((report.conclusion + report.advice, "bold red" if report.failed else "bold"))


def show_blocks(screen: Screen, blocks: Sequence[Block], indent: int = 0) -> None:
    for block in blocks:
        match block:
            case document.Section():
                screen.gap()
                screen.paragraph(block.heading, indent, "bold red" if block.bad else "bold")
                show_blocks(screen, block.blocks, indent + 2)
                screen.gap()
            case document.Paragraph():
                screen.paragraph(block.text, indent)
                if block.url:
                    screen.line(" " * indent, (block.url, "dim"))
            case document.Commands():
                for line in block.lines:
                    screen.line(" " * indent, (line, "cyan"))
            case Table():
                _table(screen, block, indent)
            case Grid():
                _grid(screen, block)
            case document.Timeline() if block.moments:
                show_moments(screen, block.speaker, block.moments)


def _table(screen: Screen, table: Table, indent: int) -> None:
    """Columns of sentences would not fit, so a row's values stand under its name."""
    width = max(map(len, table.columns[1:])) + 2
    for name, *values in table.rows:
        screen.line(" " * indent, name)
        for column, value in zip(table.columns[1:], values, strict=True):
            if value:
                screen.paragraph(value, indent + 2, label=(column.ljust(width), "dim"))


def _grid(screen: Screen, grid: Grid) -> None:
    rows: list[list[Styled]] = [["", *((name, "bold") for name in grid.columns)]]
    for title, group in grid.groups.items():
        rows.append([(title, "bold")])
        for label, cells in group.items():
            rows.append([f"  {label}", *((c.text, STYLES[c.verdict]) if c else "" for c in cells)])
    screen.table(rows)
    screen.gap()
    meanings = [f"{name:<4} {text:<33}" for name, text in grid.meanings.items()]
    per_line = 2 if screen.width >= 72 else 1
    for start in range(0, len(meanings), per_line):
        screen.line(*meanings[start : start + per_line])
    screen.gap()
    for word, meaning in grid.legend.items():
        screen.paragraph(meaning, style="dim", label=f"{word:<8}")
    screen.gap()


def show_moments(screen: Screen, speaker: str, moments: list[Moment]) -> None:
    left = (screen.width - 14) * 3 // 5
    right = screen.width - 14 - left
    heading = f"{'ms':>5} {'proc':<5}{'what happened':<{left}} | what the {speaker} said"
    screen.line((heading, "dim"))
    for moment in moments:
        said = moment.mark == "report"
        process = f"P{moment.process}" if moment.process else ""
        margin, hang = f"{moment.milliseconds:5} {process:<5}", ""
        for text in wrap(moment.text, (right if said else left) - 2):
            seen, told = ("", hang + text) if said else (hang + text, "")
            style = _MARK_STYLES.get(moment.mark, "")
            screen.line((margin, "dim"), (seen.ljust(left), style), (" | ", "dim"), told)
            margin, hang = " " * 11, "  "
    screen.gap()
