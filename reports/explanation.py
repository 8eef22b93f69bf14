"""One case in the terminal: its verdicts, and the timeline of one trial."""

from pathlib import Path

from resume_conform.conformance.results.lookup import Trial
from resume_conform.conformance.results.records import Result, TargetRecord
from resume_conform.reports import wording
from resume_conform.reports.document import Section
from resume_conform.reports.kinds import KINDS
from resume_conform.reports.screen import STYLES, Screen
from resume_conform.reports.settings import paragraphs
from resume_conform.reports.terminal import show_blocks, show_moments
from resume_conform.reports.timeline import moments


def show_verdicts(screen: Screen, results: list[Result]) -> None:
    first = results[0]
    screen.line((f"{first.target_id}/{first.case}", "bold"))
    screen.paragraph(wording.description(first))
    for result in results:
        screen.gap()
        meaning = KINDS[result.kind_of_target].properties.get(result.property)
        verdict = wording.verdict_text(result)
        aside = f" ({meaning}): " if meaning else ": "
        screen.line((result.property, "bold"), aside, (verdict, STYLES[result.verdict]))
        show_blocks(screen, wording.account(result), indent=2)


def show_settings(screen: Screen, target: TargetRecord) -> None:
    if lines := paragraphs({target.variant: target.settings}):
        show_blocks(screen, [Section("What this rests on, beyond the defaults", lines)])


def show_timeline(screen: Screen, trial: Trial, evidence: Path) -> None:
    history = trial.history
    screen.gap()
    screen.line((trial.title, "bold"))
    show_moments(screen, history.began.kind, list(moments(history)))
    screen.paragraph(f"Effects in the ledger: {wording.effect_counts(history.effect_counts)}.")
    if evidence.is_dir():
        screen.line(f"Logs and stores: {evidence}")
