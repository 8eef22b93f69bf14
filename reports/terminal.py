"""A run in the terminal: the matrix, then the violations by cause, then what gave no verdict."""

from contextlib import closing

from resume_conform.conformance.results.diff import between_releases
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import Outcome, Result
from resume_conform.conformance.scoring.history import History
from resume_conform.reports import wording
from resume_conform.reports.differences import release_changes
from resume_conform.reports.document import Section, show_section
from resume_conform.reports.explanation import show_moments
from resume_conform.reports.matrix import Matrix, matrix_of
from resume_conform.reports.screen import STYLES, Screen, Styled


def show_run(screen: Screen, runs: Runs, departures: dict[str, str]) -> None:
    run = runs.results
    if run.results:
        _matrix(screen, matrix_of(run))
    if changes := release_changes(between_releases(run)):
        show_section(screen, Section("Changed between releases", ("", "Before", "After"), changes))
    _violations(screen, runs)
    for gap in wording.gaps(run):
        screen.line()
        screen.paragraph(gap.headline(run), style=STYLES[gap.outcome.verdict])
        screen.paragraph(wording.sentence(gap.outcome.summary), 4)
        screen.line("    ", (wording.explain_command(runs, gap.result, gap.outcome), "cyan"))
    if departures:
        screen.line()
        screen.line(("Departures from the baseline", "bold red"))
    for where, what in departures.items():
        screen.line("  ", where)
        screen.paragraph(what, 4)
    screen.line()
    for note in wording.notes(run):
        screen.paragraph(note)


def _matrix(screen: Screen, matrix: Matrix) -> None:
    rows: list[list[Styled]] = [["", *((name, "bold") for name in matrix.properties)]]
    for title, section in matrix.sections.items():
        rows.append([(title, "bold")])
        for row in section:
            cells = [
                (cell.text, STYLES[cell.verdict] if cell.verdict else "") for cell in row.cells
            ]
            rows.append([f"  {row.label}", *cells])
    screen.table(rows)
    screen.line()
    meanings = [f"{name:<4} {text}" for name, text in matrix.meanings.items()]
    per_line = 2 if screen.width >= 72 else 1
    for start in range(0, len(meanings), per_line):
        screen.line(*(f"{meaning:<38}" for meaning in meanings[start : start + per_line]))
    screen.line()
    for word, meaning in matrix.legend.items():
        screen.paragraph(meaning, style="dim", label=f"{word:<8}")


def _violations(screen: Screen, runs: Runs) -> None:
    for headline, findings in wording.findings(runs.results).items():
        screen.line()
        screen.paragraph(headline, style="bold red")
        for finding in findings:
            screen.line()
            screen.paragraph(finding.where, 2, "bold")
            for text in [*finding.account(runs.results), finding.advice]:
                screen.paragraph(text, 4)
            if finding.promise and finding.promise.url:
                screen.line("    ", (finding.promise.url, "dim"))
            if finding.cases[0][0].effect:
                _timeline(screen, runs, *finding.cases[0])
            for command in finding.commands(runs):
                screen.line("    ", (command, "cyan"))


def _timeline(screen: Screen, runs: Runs, result: Result, outcome: Outcome) -> None:
    folder = RunFolder.of(runs.path_of(result))
    if outcome.trials and folder.ledger.exists():
        with closing(folder.open_ledger()) as ledger:
            show_moments(screen, History(ledger.history(outcome.trials[0])))
        screen.line()
