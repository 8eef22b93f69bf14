"""The sentences and groupings that every format shares."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from resume_conform.conformance.contract import PROPERTIES, Verdict
from resume_conform.conformance.results import Outcome, PromiseRecord, Result, Results
from resume_conform.ledger.causes import HEADLINES

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, with anything that a terminal or an XML parser would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def effect_counts(effects: dict[str, int]) -> str:
    return ", ".join(f"{step} x{count}" for step, count in effects.items())


def share(result: Result, outcome: Outcome) -> str:
    """Such as "40 of 50 points", or nothing where there was one trial."""
    points = {point for each in result.outcomes for point in each.points}
    if len(points) > 1 and len(points) == result.trials:
        return f"{len(outcome.points)} of {len(points)} points"
    return f"{len(outcome.trials)} of {result.trials} trials" if result.trials > 1 else ""


def promise_sentence(promise: PromiseRecord | None) -> str:
    if not promise or promise.status == "silent":
        return "We know of no documentation that promises otherwise."
    opening = "Broken promise" if promise.status == "broken" else "Documented"
    return sentence(f"{opening}: the docs say that {promise.says}")


def short_id(result: Result, run: Results) -> str:
    """The least that tells this target and scenario from the run's others."""
    targets = [target for target in run.targets if target.framework == result.framework]
    parts = [result.framework, result.variant, result.scenario]
    if len({target.version for target in targets}) > 1:
        parts[0] += f"@{result.version}"
    if len({target.backend for target in targets if target.variant == result.variant}) > 1:
        parts.insert(2, result.backend)
    return "/".join(parts)


def explain_command(folder: Path, run: Results, result: Result, outcome: Outcome | None) -> str:
    words = ["resume-conform", "explain", str(folder), short_id(result, run)]
    if outcome and result.trials > 1:
        words += ["--trial", str(outcome.trials[0])]
    return shlex.join(words)


@dataclass(frozen=True)
class Finding:
    """The violations in one framework that have one cause and fall under one promise."""

    cause: str
    promise: PromiseRecord | None
    cases: list[tuple[Result, Outcome]]

    @property
    def headline(self) -> str:
        return {cause.value: text for cause, text in HEADLINES.items()}.get(self.cause, self.cause)

    @property
    def properties(self) -> list[str]:
        broken = {result.property for result, _ in self.cases}
        return [name for name in PROPERTIES if name in broken]

    def others(self, run: Results) -> str:
        """Where else it shows, beyond the first case."""
        scenarios: dict[str, dict[str, None]] = defaultdict(dict)
        first = self.cases[0][0]
        for result, outcome in self.cases:
            if (result.target_id, result.scenario) != (first.target_id, first.scenario):
                target = short_id(result, run).rpartition("/")[0]
                target = target.removeprefix(result.framework).lstrip("/@")
                part = share(result, outcome)
                scenarios[target][result.scenario + (f" ({part})" if part else "")] = None
        targets: dict[str, list[str]] = defaultdict(list)
        for target, names in scenarios.items():
            targets[", ".join(names)].append(target)
        return "; ".join(f"{names} on {', '.join(alike)}" for names, alike in targets.items())


def findings(run: Results) -> list[Finding]:
    """By cause, in the order in which causes are declared."""
    groups: dict[tuple[str, str, PromiseRecord | None], list[tuple[Result, Outcome]]] = {}
    for result in run.violations:
        for outcome in outcomes_of(result):
            if outcome.verdict is Verdict.FAIL:
                key = (
                    outcome.cause or outcome.kind or "violation",
                    result.framework,
                    outcome.promise,
                )
                groups.setdefault(key, []).append((result, outcome))
    order = {cause.value: index for index, cause in enumerate(HEADLINES)}
    found = [Finding(cause, promise, cases) for (cause, _, promise), cases in groups.items()]
    return sorted(found, key=lambda finding: order.get(finding.cause, len(order)))


def outcomes_of(result: Result) -> list[Outcome]:
    return result.outcomes or [
        Outcome(**result.model_dump(include=set(Outcome.model_fields) - {"trials"}), trials=[])
    ]


def gaps(run: Results) -> list[list[tuple[Result, Outcome]]]:
    """What gave no verdict, grouped by what went wrong."""
    groups: dict[tuple[Verdict, str], list[tuple[Result, Outcome]]] = defaultdict(list)
    for result in run.unmeasured:
        for outcome in outcomes_of(result):
            if not outcome.verdict.is_measured:
                groups[outcome.verdict, outcome.summary].append((result, outcome))
    return list(groups.values())
