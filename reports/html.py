"""One HTML file that needs no network. Its script draws the timelines from data in the page."""

import contextlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2

from resume_conform.conformance.results.diff import between_releases
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.lookup import telling_trial
from resume_conform.conformance.results.records import Result, outcomes_of
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.ledger.database import Ledger
from resume_conform.ledger.errors import UnreadableLedger
from resume_conform.reports import wording
from resume_conform.reports.differences import verdict_text
from resume_conform.reports.document import Document
from resume_conform.reports.matrix import matrix_of
from resume_conform.reports.timeline import moments
from resume_conform.reports.wording import printable

# All five frameworks with --deep need about 1,000. The worst verdicts get theirs first.
MAX_TIMELINES = 1200


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(**values) + "\n"


def document_html(document: Document) -> str:
    return _render("document.html", title=document.title, document=document)


def run_html(runs: Runs, departures: dict[str, str], conclusion: str) -> str:
    run = runs.results
    return _render(
        "run.html",
        title="Resume conformance",
        runs=runs,
        run=run,
        conclusion=conclusion,
        departures=departures,
        matrix=matrix_of(run),
        histories=_histories(runs),
        wording=wording,
        verdict_text=verdict_text,
        data=_data(runs),
    )


def _histories(runs: Runs) -> list[dict[str, Any]]:
    """For each variant that was run on several releases, the cases that changed, by release."""
    results = {(r.target_id, r.case, r.property): r for r in runs.results.results}
    lines: dict[str, dict[str, Any]] = {}
    for pair in between_releases(runs.results):
        assert pair.before is not None
        assert pair.after is not None
        title = f"{pair.after.framework} {pair.after.variant}/{pair.after.backend}"
        line = lines.setdefault(title, {"title": title, "targets": [pair.before], "cases": {}})
        line["targets"].append(pair.after)
        line["cases"] |= dict.fromkeys((d.either.case, d.either.property) for d in pair.differences)
    for line in lines.values():
        line["cases"] = {
            case: [results.get((target.target_id, *case)) for target in line["targets"]]
            for case in line["cases"]
        }
    return list(lines.values())


def _data(runs: Runs) -> dict[str, Any]:
    timelines, shown = _timelines(runs)
    cells: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for index, result in sorted(enumerate(runs.results.results), key=lambda r: r[1].verdict.rank):
        entry: dict[str, Any] = {
            "scenario": printable(result.case),
            "verdict": result.verdict,
            "label": printable(verdict_text(result)),
            "outcomes": [printable(wording.outcome_line(result, o)) for o in outcomes_of(result)],
            "effects": printable(wording.effect_counts(result.effects)),
            "timeline": shown.get(index),
        }
        if result.verdict is Verdict.FAIL:
            entry["promise"] = printable(wording.advice(result))
            entry["url"] = wording.web_address(result.promise)
        cells[printable(f"{result.target_id}/{result.property}")].append(entry)
    scenarios = {result.case: wording.description(result) for result in runs.results.results}
    return {"cells": cells, "timelines": timelines, "scenarios": scenarios}


def _timelines(runs: Runs) -> tuple[list[dict[str, Any]], dict[int, int]]:
    """The timelines, and for the index of each result that has one, which."""
    timelines: list[dict[str, Any]] = []
    shown: dict[int, int] = {}
    by_trial: dict[tuple[Path, int], int] = {}
    ledgers: dict[Path, Ledger | None] = {}
    with contextlib.ExitStack() as stack:
        for index, result in sorted(
            enumerate(runs.results.results), key=lambda r: r[1].verdict.rank
        ):
            trials = result.outcomes[0].trials if result.outcomes else []
            if not trials or result.verdict is Verdict.UNSUPPORTED:
                continue
            path = runs.path_of(result)
            if path not in ledgers:
                ledgers[path] = _open(RunFolder.of(path), stack)
            key = (path, trials[0])
            wanted = key not in by_trial and len(timelines) < MAX_TIMELINES
            if wanted and (timeline := _timeline(ledgers[path], result)):
                by_trial[key] = len(timelines)
                timelines.append(timeline)
            if key in by_trial:
                shown[index] = by_trial[key]
    return timelines, shown


def _open(folder: RunFolder, stack: contextlib.ExitStack) -> Ledger | None:
    """A results file that travelled alone still makes a report, without timelines."""
    try:
        return stack.enter_context(contextlib.closing(folder.open_ledger()))
    except UnreadableLedger:
        if folder.ledger.exists():
            raise
        return None


def _timeline(ledger: Ledger | None, result: Result) -> dict[str, Any] | None:
    if not ledger or not (trial := telling_trial(ledger, [result])) or not trial.history.calls:
        return None
    rows = [
        [moment.milliseconds, moment.process, moment.mark, printable(moment.text)]
        for moment in moments(trial.history)
    ]
    return {"title": printable(trial.title), "moments": rows}
