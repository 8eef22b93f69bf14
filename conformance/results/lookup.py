"""Finds the results that a user means by a case id, or by any parts of one."""

from typing import NamedTuple

from resume_conform.conformance.errors import UsageError, unknown
from resume_conform.conformance.results.records import Result, Results
from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.scorer import control_flaw
from resume_conform.ledger.database import Ledger

_LISTED = 6


def find_case(run: Results, typed: str) -> list[Result]:
    """The results of one scenario on one target, such as `crewai/flow/crash-twice`."""
    found = run.results
    for part in filter(None, typed.lower().split("/")):
        if not (narrowed := [result for result in found if part in _parts(result)]):
            raise unknown("result in this run", part, (p for r in found for p in _parts(r)))
        found = narrowed
    cases = list(dict.fromkeys(f"{result.target_id}/{result.case}" for result in found))
    if not cases:
        raise UsageError("This run has no results.")
    if len(cases) > 1:
        more = f" and {len(cases) - _LISTED} more" if len(cases) > _LISTED else ""
        raise UsageError(f"{typed!r} fits several cases: {', '.join(cases[:_LISTED])}{more}.")
    return found


def _parts(result: Result) -> list[str]:
    framework, version = result.framework, result.version
    names = (result.scenario, result.variant, result.property, result.backend, framework, version)
    return [name.lower() for name in (*names, f"{framework}@{version}", result.effect) if name]


class Trial(NamedTuple):
    number: int
    title: str
    history: History


def telling_trial(
    ledger: Ledger, results: list[Result], point: str | None = None, number: int | None = None
) -> Trial | None:
    """The trial that was asked for, or else the worst; or its control, if that is what failed."""
    rows = list(ledger.trials(results[0].target_id, results[0].scenario))
    if point is not None:
        if not (points := [row.point for row in rows if row.point]):
            raise UsageError("This case has no points.")
        if point not in points:
            raise unknown("point", point, points)
        rows = [row for row in rows if row.point == point]
    by_number = {row.id: row for row in rows}
    if number is not None and number not in by_number:
        numbers = ", ".join(str(row.id) for row in rows[:20])
        raise UsageError(f"This case has no trial {number}. Its trials include {numbers}.")
    outcomes = sorted((o for r in results for o in r.outcomes), key=lambda o: o.verdict.rank)
    preferred = [number] if number else [n for outcome in outcomes for n in outcome.trials]
    if not (row := next((by_number[n] for n in preferred if n in by_number), None)):
        return None
    for control in row.controls:
        if control_flaw(history := History(ledger.history(control))):
            return Trial(control, f"Trial {control}, the control", history)
    title = f"Trial {row.id}" + (f", at {row.point}" if row.point else "")
    return Trial(row.id, title, History(ledger.history(row.id)))
