"""A diff as JSON."""

import json

from resume_conform.conformance.results.diff import Change, Difference, Pair, count_changes
from resume_conform.conformance.results.upgrades import ROLLBACK, UPGRADE
from resume_conform.reports.upgrade import Crossing

FORMAT = 1
_BRIEF = ("verdict", "kind", "cause", "trials", "violations", "effects", "summary")


def as_json(pairs: list[Pair], *, pairwise: bool, lead: str) -> str:
    counts = count_changes(pairs)
    document = {
        "format": FORMAT,
        "summary": lead,
        "counts": {change: counts[change] for change in Change},
        "pairs": [_pair(pair) | (_split(pair) if pairwise else {}) for pair in pairs],
    }
    return json.dumps(document, indent=1) + "\n"


def _pair(pair: Pair) -> dict[str, object]:
    return {
        "before": pair.before and pair.before.target_id,
        "after": pair.after and pair.after.target_id,
        "unchanged": len(pair.unchanged),
        "packages": {n: {"before": old, "after": new} for n, (old, new) in pair.packages.items()},
        "differences": [_difference(difference) for difference in pair.differences],
        **{name: _crossing(pair, name) for name in (UPGRADE, ROLLBACK)},
    }


def _crossing(pair: Pair, scenario: str) -> dict[str, object] | None:
    if not pair.spans_releases:
        return None
    way = Crossing.of(pair, scenario)
    return {"safe": way.safe, "not_tested": way.not_tested, "points": way.points}


def _split(pair: Pair) -> dict[str, object]:
    apart, only_before, only_after = pair.split()
    cases = list(dict.fromkeys(difference.either.case for difference in apart))
    return {"told_apart_by": cases, "only_before": only_before, "only_after": only_after}


def _difference(difference: Difference) -> dict[str, object]:
    before, after, either = difference.before, difference.after, difference.either
    return {
        "change": difference.change,
        "scenario": either.scenario,
        "effect": either.effect,
        "property": either.property,
        "before": before and {name: getattr(before, name) for name in _BRIEF},
        "after": after and {name: getattr(after, name) for name in _BRIEF},
    }
