"""What the buttons of the HTML report open, as the data that templates/cells.js draws."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.lookup import telling_trial
from resume_conform.conformance.results.records import Result
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.reports.grouping import grouped
from resume_conform.reports.timeline import moments
from resume_conform.reports.wording import account, description, link_to, printable, verdict_text

# The five main frameworks need about 1,000 with --deep. The worst verdicts get theirs first.
MAX_TIMELINES = 1200

TrialId = tuple[Path, int]


def dialogs(runs: Runs) -> dict[str, object]:
    results = sorted(runs.results.results, key=lambda result: result.verdict.rank)
    timelines = dict(_timelines(runs, results))
    numbers: dict[TrialId | None, int] = {trial: number for number, trial in enumerate(timelines)}
    entries: dict[str, list[object]] = {}
    for result in results:
        entry = {
            "case": printable(result.case),
            "verdict": result.verdict,
            "label": printable(verdict_text(result)),
            "account": [(printable(text), url) for text, url in account(result)],
            "ran": bool(result.effects),
            "timeline": numbers.get(_worst_trial(runs, result)),
        }
        entries.setdefault(printable(link_to(result).dialog), []).append(entry)
    descriptions = {printable(result.case): printable(description(result)) for result in results}
    return {"entries": entries, "timelines": [*timelines.values()], "descriptions": descriptions}


def _worst_trial(runs: Runs, result: Result) -> TrialId | None:
    if result.verdict is Verdict.UNSUPPORTED or not (result.outcomes and result.outcomes[0].trials):
        return None
    return runs.path_of(result), result.outcomes[0].trials[0]


def _timelines(runs: Runs, results: list[Result]) -> Iterator[tuple[TrialId, object]]:
    """A results file that has no ledger beside it still makes a report, without timelines."""
    wanted = grouped(results, lambda result: _worst_trial(runs, result))
    stored = [trial for trial in wanted if trial and RunFolder.of(trial[0]).ledger.exists()]
    for path, trials in grouped(stored[:MAX_TIMELINES], lambda trial: trial[0]).items():
        with closing(RunFolder.of(path).open_ledger()) as ledger:
            for trial in trials:
                shown = telling_trial(ledger, wanted[trial][:1])
                if shown and shown.history.calls:
                    rows = [m._replace(text=printable(m.text)) for m in moments(shown.history)]
                    yield trial, {"title": printable(shown.title), "moments": rows}
