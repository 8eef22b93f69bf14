"""One case in the terminal: its verdicts, and the timeline of one trial."""

from pathlib import Path

from resume_conform.conformance.results.records import Result, outcomes_of
from resume_conform.conformance.scoring.contract import Verdict, plainly
from resume_conform.conformance.scoring.history import History
from resume_conform.reports import wording
from resume_conform.reports.screen import STYLES, Screen
from resume_conform.reports.timeline import moments

_STYLES = {
    "call": "bold",
    "duplicate": "bold red",
    "kill": "bold red",
    "fault": "yellow",
    "store": "cyan",
}
_POINTS_NAMED = 6


def show_verdicts(screen: Screen, results: list[Result]) -> None:
    first = results[0]
    screen.line((f"{first.target_id}/{first.case}", "bold"))
    screen.paragraph(wording.description(first))
    for result in results:
        screen.line()
        meaning = plainly(result.property, in_application=bool(result.effect))
        meaning = meaning and f" ({meaning})"
        verdict = result.verdict + (f", {result.kind}" if result.kind else "")
        screen.line((result.property, "bold"), f"{meaning}: ", (verdict, STYLES[result.verdict]))
        for outcome in outcomes_of(result):
            share = wording.share(result, outcome)
            screen.paragraph(wording.outcome_line(result, outcome), 2)
            if outcome.points and len(result.outcomes) > 1:
                more = len(outcome.points) - _POINTS_NAMED
                names = ", ".join(outcome.points[:_POINTS_NAMED])
                screen.paragraph(
                    f"At {names}" + (f" and {more} more." if more > 0 else "."), 4, "dim"
                )
            if outcome.verdict is Verdict.FAIL:
                screen.paragraph(wording.advice(outcome), 4 if share else 2)
                if outcome.promise and outcome.promise.url:
                    screen.line("    " if share else "  ", (outcome.promise.url, "dim"))


def show_timeline(screen: Screen, title: str, history: History, evidence: Path) -> None:
    screen.line()
    screen.line((title, "bold"))
    show_moments(screen, history)
    screen.line()
    screen.paragraph(f"Effects in the ledger: {wording.effect_counts(history.effect_counts)}.")
    if evidence.is_dir():
        screen.line(f"Logs and stores: {evidence}")


def show_moments(screen: Screen, history: History) -> None:
    left = (screen.width - 14) * 3 // 5
    right = screen.width - 14 - left
    speaker = "application" if history.began.watch else "framework"
    screen.line(
        (f"{'ms':>5} {'proc':<5}{'what happened':<{left}} | what the {speaker} said", "dim")
    )
    for moment in moments(history):
        said = moment.mark == "report"
        process = f"P{moment.process}" if moment.process else ""
        for number, text in enumerate(screen.wrap(moment.text, (right if said else left) - 2)):
            margin = " " * 11 if number else f"{moment.milliseconds:5} {process:<5}"
            text = "  " * bool(number) + text
            seen = (("" if said else text).ljust(left), _STYLES.get(moment.mark, ""))
            screen.line((margin, "dim"), seen, (" | ", "dim"), text if said else "")
