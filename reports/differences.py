"""Differences between targets, in words and as JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resume_conform.conformance.results.diff import Change, Difference, Pair
from resume_conform.conformance.results.records import Result, TargetRecord, kinds_of
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.judgement import counted
from resume_conform.reports.document import Document, Section
from resume_conform.reports.wording import effect_counts, sentence

JSON_FORMAT = 1

_HEADINGS = {
    Change.REGRESSED: "Regressed",
    Change.COVERAGE_LOST: "Coverage lost",
    Change.FAILING_DIFFERENTLY: "Failing differently",
    Change.FIXED: "Fixed",
    Change.RACY: "Different, but a race on both sides",
    Change.ADDED: "Added",
    Change.REMOVED: "Removed",
    Change.UNMEASURED: "No verdict to compare with",
}
_MIGRATION_HEADINGS = _HEADINGS | {
    Change.REGRESSED: "Regressed: you would have to guard against these",
    Change.COVERAGE_LOST: "Coverage lost: unsupported or untested there",
    Change.FIXED: "Fixed: you would no longer meet these",
    Change.ADDED: "Added: only testable there",
}


def verdict_text(result: Result | None) -> str:
    if result is None:
        return "not run"
    return result.verdict + (f" ({', '.join(kinds_of(result))})" if result.kind else "")


def diff_document(before: tuple[str, Path], after: tuple[str, Path], pairs: list[Pair]) -> Document:
    """Each side is what the user typed, and where its run is."""
    migration = any(p.before and p.after and p.before.framework != p.after.framework for p in pairs)
    title = f"From {before[0]} to {after[0]}"
    if migration:
        title = f"Moving from {_name(pairs[0].before)} to {_name(pairs[0].after)}"
    elif len(pairs) == 1 and " to " in _route(pairs[0]):
        title = f"From {_route(pairs[0])}"
    rows: dict[Change, list[tuple[str, ...]]] = defaultdict(list)
    for pair in pairs:
        by_case: dict[tuple[Change, str], list[Difference]] = defaultdict(list)
        for difference in pair.differences:
            by_case[difference.change, difference.either.case].append(difference)
        for (change, scenario), alike in by_case.items():
            name = scenario if migration else f"{_route(pair)}/{scenario}"
            rows[change].append((name, *_sides(alike), _why(change, alike[0])))
    headings = _MIGRATION_HEADINGS if migration else _HEADINGS
    sections = [
        Section(
            headings[change],
            ("Case", "Before", "After", "Why"),
            rows[change],
            bad=change in (Change.REGRESSED, Change.COVERAGE_LOST),
        )
        for change in Change
        if change in rows
    ]
    sections += _package_sections(pairs)
    if made := [f"{typed} in {path}" for typed, path in (before, after) if Path(typed) != path]:
        sections.append(Section("Evidence", text=f"{'; '.join(made)}."))
    return Document(title, sections, _tally(pairs))


def _name(target: TargetRecord | None) -> str:
    return target.target_id if target else "nothing"


def _route(pair: Pair) -> str:
    """Such as `langgraph@1.0.10..1.1.3/graph/sqlite`."""
    if not pair.before or not pair.after or pair.before.target_id == pair.after.target_id:
        return _name(pair.after or pair.before)
    if (pair.before.variant, pair.before.backend) != (pair.after.variant, pair.after.backend):
        return f"{pair.before.target_id} to {pair.after.target_id}"
    return pair.after.target_id.replace("@", f"@{pair.before.version}..", 1)


def _sides(alike: Sequence[Difference]) -> tuple[str, str]:
    return _side([d.before for d in alike]), _side([d.after for d in alike])


def _side(results: Sequence[Result | None]) -> str:
    if not (ran := [result for result in results if result]):
        return "not run"
    by_verdict: dict[str, list[str]] = defaultdict(list)
    for result in ran:
        text = verdict_text(result)
        if result.violations and result.trials > 1:
            text += f" in {result.violations} of {result.trials} trials"
        by_verdict[text].append(result.property)
    verdicts = ", ".join(f"{' '.join(names)} {text}" for text, names in by_verdict.items())
    return verdicts + (f"; effects {effect_counts(ran[0].effects)}" if ran[0].effects else "")


def _why(change: Change, difference: Difference) -> str:
    telling = difference.before if change in (Change.FIXED, Change.UNMEASURED) else difference.after
    if not telling or telling.verdict is Verdict.PASS:
        return ""
    return ("before: " if telling is difference.before else "") + sentence(telling.summary)


def _package_sections(pairs: list[Pair]) -> list[Section]:
    texts: dict[str, dict[str, None]] = defaultdict(dict)
    for pair in pairs:
        if pair.packages:
            route = _route(pair).partition("/")[0]
            texts[route] |= dict.fromkeys(package_changes(pair))
    return [
        Section(f"Packages that changed with {route}", text=f"{', '.join(changes)}.")
        for route, changes in texts.items()
    ]


def package_changes(pair: Pair) -> list[str]:
    return [
        f"{name} {old} to {new}"
        if old and new
        else f"{name} {old or new} {'added' if new else 'removed'}"
        for name, (old, new) in pair.packages.items()
    ]


def _counts(pairs: list[Pair]) -> Counter[Change]:
    return Counter(difference.change for pair in pairs for difference in pair.differences)


def _tally(pairs: list[Pair]) -> str:
    counts, unchanged = _counts(pairs), sum(pair.unchanged for pair in pairs)
    if not counts:
        return f"No differences in {counted(unchanged, 'result')}."
    parts = [f"{counts[c]} {c.replace('-', ' ')}" for c in Change if counts[c]]
    return f"Results: {', '.join(parts)}, {unchanged} unchanged."


def _split(pair: Pair) -> tuple[dict[str, list[Difference]], list[str], list[str]]:
    """The scenarios that tell two targets apart, and those that only the one or the other ran."""

    def ran(result: Result | None) -> bool:
        return bool(result and result.verdict.is_measured and result.verdict != Verdict.UNSUPPORTED)

    apart: dict[str, list[Difference]] = defaultdict(list)
    only: tuple[dict[str, None], dict[str, None]] = ({}, {})
    for difference in pair.differences:
        first, second = ran(difference.before), ran(difference.after)
        if first and second:
            apart[difference.either.case].append(difference)
        elif first or second:
            only[second][difference.either.case] = None
    only_first, only_second = ([name for name in names if name not in apart] for names in only)
    return apart, only_first, only_second


def pairwise_document(name: str, pairs: list[Pair]) -> Document:
    sections, alike = [], 0
    for pair in pairs:
        apart, only_first, only_second = _split(pair)
        alike += not apart
        notes = [f"Told apart by {counted(len(apart), 'scenario')}."]
        notes = notes if apart else ["No scenario that both ran tells them apart."]
        for side, names in (("A", only_first), ("B", only_second)):
            notes += [f"Only {side} could run {', '.join(names)}."] if names else []
        rows: list[tuple[str, ...]] = [(scenario, *_sides(own)) for scenario, own in apart.items()]
        heading = f"A {_name(pair.before)} and B {_name(pair.after)}"
        sections.append(Section(heading, ("Scenario", "A", "B"), rows, " ".join(notes)))
    conclusion = f"{counted(len(pairs), 'pair')}: {len(pairs) - alike} told apart, {alike} not."
    return Document(f"Every pair of targets in {name}", sections, conclusion)


def as_json(pairs: list[Pair], *, pairwise: bool) -> str:
    def entry(pair: Pair) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "before": pair.before and pair.before.target_id,
            "after": pair.after and pair.after.target_id,
            "unchanged": pair.unchanged,
            "packages": {
                n: {"before": old, "after": new} for n, (old, new) in pair.packages.items()
            },
            "differences": [
                {
                    "change": difference.change,
                    "scenario": difference.either.scenario,
                    "effect": difference.either.effect,
                    "property": difference.either.property,
                    "before": _brief(difference.before),
                    "after": _brief(difference.after),
                }
                for difference in pair.differences
            ],
        }
        if pairwise:
            apart, only_first, only_second = _split(pair)
            fields |= {
                "told_apart_by": list(apart),
                "only_before": only_first,
                "only_after": only_second,
            }
        return fields

    counts = _counts(pairs)
    document = {
        "format": JSON_FORMAT,
        "counts": {change: counts[change] for change in Change},
        "pairs": list(map(entry, pairs)),
    }
    return json.dumps(document, indent=1) + "\n"


def _brief(result: Result | None) -> dict[str, Any] | None:
    names = ("verdict", "kind", "cause", "trials", "violations", "effects", "summary")
    return {name: getattr(result, name) for name in names} if result else None


def release_changes(pairs: list[Pair]) -> list[tuple[str, ...]]:
    """One line for each scenario that came out otherwise than on the release before."""
    rows: list[tuple[str, ...]] = []
    for pair in pairs:
        by_scenario: dict[str, list[Difference]] = defaultdict(list)
        for difference in pair.differences:
            by_scenario[difference.either.case].append(difference)
        rows += [(f"{_route(pair)}/{name}", *_sides(own)) for name, own in by_scenario.items()]
    return rows
