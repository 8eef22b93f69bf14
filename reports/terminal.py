"""A run in the terminal: the matrix, then the violations by cause, then what gave no verdict."""

from itertools import groupby
from pathlib import Path

from resume_conform.conformance.contract import PROPERTIES, Verdict
from resume_conform.conformance.results import Results
from resume_conform.reports import wording
from resume_conform.reports.matrix import Matrix, matrix_of
from resume_conform.reports.screen import STYLES, Screen, Styled
from resume_conform.reports.wording import counted, sentence


def show_run(screen: Screen, run: Results, folder: Path) -> None:
    if run.results:
        _matrix(screen, matrix_of(run))
    _violations(screen, run, folder)
    _gaps(screen, run, folder)
    _notes(screen, run)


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
    meanings = [f"{n:<4} {PROPERTIES[n].plainly}" for n in matrix.properties if n in PROPERTIES]
    per_line = 2 if screen.width >= 72 else 1
    for start in range(0, len(meanings), per_line):
        screen.line(*(f"{meaning:<38}" for meaning in meanings[start : start + per_line]))
    screen.line()
    for word, meaning in matrix.legend.items():
        screen.paragraph(meaning, style="dim", label=f"{word:<8}")


def _violations(screen: Screen, run: Results, folder: Path) -> None:
    for headline, group in groupby(wording.findings(run), key=lambda finding: finding.headline):
        findings = list(group)
        broken = dict.fromkeys(name for finding in findings for name in finding.properties)
        screen.line()
        screen.paragraph(f"{headline} ({', '.join(broken)})", style="bold red")
        for finding in findings:
            result, outcome = finding.cases[0]
            share = wording.share(result, outcome)
            where = f"{result.framework} {result.version} {result.variant}, {result.scenario}"
            screen.line()
            screen.paragraph(where + (f" ({share})" if share else ""), 2, "bold")
            counts = wording.effect_counts(outcome.effects)
            screen.paragraph(f"{sentence(outcome.summary)} Effects: {counts}.", 4)
            if others := finding.others(run):
                screen.paragraph(f"Also in {others}.", 4)
            screen.paragraph(wording.promise_sentence(finding.promise), 4)
            if finding.promise and finding.promise.url:
                screen.line("    ", (finding.promise.url, "dim"))
            screen.line("    ", (wording.explain_command(folder, run, result, outcome), "cyan"))


def _gaps(screen: Screen, run: Results, folder: Path) -> None:
    for cases in wording.gaps(run):
        result, outcome = cases[0]
        others = len({(each.target_id, each.scenario) for each, _ in cases}) - 1
        where = wording.short_id(result, run) + (f" and {others} more" if others else "")
        screen.line()
        screen.paragraph(f"No verdict ({outcome.verdict}): {where}", style=STYLES[outcome.verdict])
        screen.paragraph(sentence(outcome.summary), 4)
        screen.line("    ", (wording.explain_command(folder, run, result, outcome), "cyan"))


def _notes(screen: Screen, run: Results) -> None:
    notes = []
    for target in run.targets:
        own = [result for result in run.results if result.target_id == target.target_id]
        if own and all(result.verdict is Verdict.UNSUPPORTED for result in own):
            reasons = dict.fromkeys(sentence(result.summary) for result in own)
            notes.append(f"{target.target_id} is unsupported here. {' '.join(reasons)}")
    cases = {(result.target_id, result.scenario): result for result in run.results}
    if retries := sum(result.retries for result in cases.values()):
        notes.append(f"{counted(retries, 'trial')} had to be run again because the fault missed.")
    if run.seed is not None:
        notes.append(f"Random kills were drawn with --seed {run.seed}.")
    if run.left_out:
        notes.append(f"Left out: {', '.join(run.left_out)}. Add --deep to run them.")
    screen.line()
    for note in notes:
        screen.paragraph(note)
