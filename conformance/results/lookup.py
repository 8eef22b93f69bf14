"""Finds the results that a user means by a case id, or by any parts of one."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Shown:
    number: int
    title: str
    history: History


def telling_trial(
    ledger: Ledger, results: list[Result], point: str | None = None, number: int | None = None
) -> Shown | None:
    """The trial that was asked for, or else the worst; or its control, if that is what failed."""
    rows = list(ledger.trials(results[0].target_id, results[0].scenario))
    if point is not None:
        if point not in (points := [row.point for row in rows if row.point]):
            raise (
                unknown("point", point, points)
                if points
                else UsageError("This case has no points.")
            )
        rows = [row for row in rows if row.point == point]
    if number is not None and number not in [row.id for row in rows]:
        numbers = ", ".join(str(row.id) for row in rows[:20])
        raise UsageError(f"This case has no trial {number}. Its trials include {numbers}.")
    outcomes = sorted((o for r in results for o in r.outcomes), key=lambda o: o.verdict.rank)
    by_number = {row.id: row for row in rows}
    preferred = [number] if number else [n for outcome in outcomes for n in outcome.trials]
    if not (row := next((by_number[n] for n in preferred if n in by_number), None)):
        return None
    for control in row.controls:
        if control_flaw(history := History(ledger.history(control))):
            return Shown(control, f"Trial {control}, the control", history)
    title = f"Trial {row.id}" + (f", at {row.point}" if row.point else "")
    return Shown(row.id, title, History(ledger.history(row.id)))
