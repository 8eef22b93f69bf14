"""Sends runs to the renderer for a format."""

from pathlib import Path

from resume_conform.cli.options import Format
from resume_conform.cli.output import emit, stdout_screen
from resume_conform.cli.status import Status
from resume_conform.conformance.results.gate import Gate
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import Results
from resume_conform.reports.badge import badge
from resume_conform.reports.html import run_html
from resume_conform.reports.junit import junit
from resume_conform.reports.markdown import run_markdown
from resume_conform.reports.screen import Screen
from resume_conform.reports.terminal import show_run


def emit_runs(runs: Runs, gate: Gate, format: Format, out: Path | None) -> Status:
    conclusion = gate.conclude(runs.results)

    def show(screen: Screen) -> None:
        show_run(screen, runs, conclusion.departures)
        screen.line(
            (conclusion.line + conclusion.advice, "bold red" if conclusion.status else "bold")
        )

    match format:
        case Format.TERMINAL:
            emit(show, out)
        case Format.MARKDOWN:
            emit(run_markdown(runs, conclusion.departures, conclusion.line), out)
        case Format.HTML:
            emit(run_html(runs, conclusion.departures, conclusion.line), out)
        case Format.JUNIT:
            emit(junit(runs.results, conclusion), out)
        case Format.JSON:
            emit(runs.results.model_dump_json(indent=1) + "\n", out)
        case Format.BADGE:
            emit(badge(runs.results), out)
    return conclusion.status


def show_new_run(folder: Path, run: Results, gate: Gate) -> Status:
    """Print a run that has just been written."""
    screen, conclusion = stdout_screen(), gate.conclude(run)
    show_run(screen, Runs.of([(folder, run)]), conclusion.departures)
    screen.line(f"Results and evidence: {folder}")
    screen.line((conclusion.line + conclusion.advice, "bold red" if conclusion.status else "bold"))
    return conclusion.status
