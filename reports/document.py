"""A comparison as headings, paragraphs and entries, which each format lays out in its own way."""

from dataclasses import dataclass, field

from resume_conform.reports.screen import Screen


@dataclass(frozen=True)
class Section:
    heading: str
    columns: tuple[str, ...] = ()
    """The first names the entry. The terminal puts the others under it, each beside its name."""
    rows: list[tuple[str, ...]] = field(default_factory=list)
    text: str = ""
    bad: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    sections: list[Section]
    conclusion: str


def show_document(screen: Screen, document: Document) -> None:
    screen.paragraph(document.title, style="bold")
    for section in document.sections:
        show_section(screen, section)
    screen.line()
    screen.line((document.conclusion, "bold"))


def show_section(screen: Screen, section: Section) -> None:
    screen.line()
    screen.paragraph(section.heading, style="bold red" if section.bad else "bold")
    if section.text:
        screen.paragraph(section.text, 2)
    width = max(map(len, section.columns[1:]), default=0) + 2
    for name, *values in section.rows:
        screen.line("  ", name)
        for column, value in zip(section.columns[1:], values, strict=True):
            if value:
                screen.paragraph(value, 4, label=(column.ljust(width), "dim"))
