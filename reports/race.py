"""The double-consume window in the terminal: a table, with a plot of its last column."""

from resume_conform.conformance.results.records import Race, RaceTarget
from resume_conform.reports.grouping import grouped
from resume_conform.reports.screen import Screen, Styled
from resume_conform.reports.wording import sentence

_PLOT_WIDTH = 32


def show_races(screen: Screen, target: RaceTarget) -> None:
    screen.line((target.target_id, "bold"))
    if problem := target.error or target.unsupported:
        screen.paragraph(f"{'Error' if target.error else 'Unsupported'}: {sentence(problem)}", 2)
    elif target.application_owns_store:
        screen.paragraph("The application owns the store, so closing this window is its job.", 2)
    for duration, races in grouped(target.races, lambda race: race.duration_ms).items():
        counts = sorted({race.racers for race in races})
        screen.line()
        screen.line(f"  Times that a {duration} ms step fired, by the number of answers")
        rows: list[list[Styled]] = [["late by", *(f"{count:>3}" for count in counts), ""]]
        for offset, row in grouped(races, lambda race: race.offset_ms).items():
            rows.append([f"{offset:>4} ms", *map(_cell, row), _bar(row[-1])])
        screen.table(rows, indent=2)
        screen.paragraph(_window(races), 2)
    for trouble in dict.fromkeys(race.trouble for race in target.races if race.trouble):
        screen.paragraph(f"?: {sentence(trouble)}", 2, "magenta")
    screen.line()


def _style(race: Race) -> str:
    return "green" if race.fired == 1 else "bold red"


def _cell(race: Race) -> Styled:
    return f"{'?' if race.fired is None else race.fired:>3}", _style(race)


def _bar(race: Race) -> Styled:
    length = min(_PLOT_WIDTH, (race.fired or 0) * _PLOT_WIDTH // race.racers)
    return f"|{'#' * length:<{_PLOT_WIDTH}}|", _style(race)


def _window(races: list[Race]) -> str:
    measured = [race for race in races if race.fired is not None]
    doubled = [race.offset_ms for race in measured if race.fired and race.fired > 1]
    if not doubled:
        return "No race fired it twice." if measured else "Nothing was measured."
    closed = [race.offset_ms for race in measured if race.offset_ms > max(doubled)]
    if not closed:
        return f"The window is still open after {max(doubled)} ms."
    return f"The window closes between {max(doubled)} and {min(closed)} ms after the first answer."
