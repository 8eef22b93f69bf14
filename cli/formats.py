"""Sends runs to the renderer for a format."""

from pathlib import Path

from resume_conform.cli.gates import Gates
from resume_conform.cli.options import Format
from resume_conform.cli.output import emit
from resume_conform.cli.status import Status
from resume_conform.conformance.results.loading import Runs
from resume_conform.reports.badge import badge
from resume_conform.reports.html import run_html
from resume_conform.reports.junit import junit
from resume_conform.reports.markdown import run_markdown
from resume_conform.reports.screen import Screen
from resume_conform.reports.terminal import show_run


def emit_runs(runs: Runs, gates: Gates, format: Format, out: Path | None) -> Status:
    conclusion = gates.conclude(runs.results)

    def show(screen: Screen) -> None:
        show_run(screen, runs, conclusion.departures)
        conclusion.show(screen)

    match format:
        case Format.TERMINAL:
            emit(show, out)
        case Format.MARKDOWN:
            emit(run_markdown(runs, conclusion.departures, conclusion.line), out)
        case Format.HTML:
            emit(run_html(runs, conclusion.departures, conclusion.line), out)
        case Format.JUNIT:
            emit(junit(runs.results, gates.baseline), out)
        case Format.JSON:
            emit(runs.results.model_dump_json(indent=1) + "\n", out)
        case Format.BADGE:
            emit(badge(runs.results), out)
    return conclusion.status
