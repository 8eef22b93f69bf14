"""The sentences and groupings that every format shares."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass

from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import (
    Outcome,
    PromiseRecord,
    Result,
    Results,
    outcomes_of,
)
from resume_conform.conformance.scoring.advice import FIXES, HEADLINES
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.judgement import counted
from resume_conform.scenarios.application import APP_SCENARIOS
from resume_conform.scenarios.catalogue import SCENARIOS

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, with anything that a terminal or an XML parser would act on spelled out."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def effect_counts(effects: dict[str, int]) -> str:
    return ", ".join(f"{step} x{count}" for step, count in effects.items())


def share(result: Result, outcome: Outcome) -> str:
    """Such as "40 of 50 points", or nothing where there was one trial."""
    if result.trials < 2:
        return ""
    points = {point for each in result.outcomes for point in each.points}
    if len(points) > 1 and len(points) == result.trials:
        return f"{len(outcome.points)} of {len(points)} points"
    return f"{len(outcome.trials)} of {result.trials} trials"


def _promise_sentence(promise: PromiseRecord | None) -> str:
    if not promise or promise.status == "silent":
        return "We know of no documentation that promises otherwise."
    opening = "Broken promise" if promise.status == "broken" else "Documented"
    return sentence(f"{opening}: the docs say that {promise.says}")


def advice(failure: Result | Outcome) -> str:
    """The fix, for an application. For a framework, what its docs say."""
    fix = next((text for cause, text in FIXES.items() if cause == failure.cause), None)
    return f"Fix: {fix}" if fix else _promise_sentence(failure.promise)


def description(result: Result) -> str:
    scenario = (APP_SCENARIOS if result.effect else SCENARIOS).get(result.scenario)
    return result.description or (scenario.description if scenario else "")


def short_id(result: Result, run: Results) -> str:
    """The least that tells this target and scenario from the run's others."""
    if result.effect and len(run.targets) == 1:
        return result.case
    targets = [target for target in run.targets if target.framework == result.framework]
    parts = [result.framework, result.variant, result.case]
    if len({target.version for target in targets}) > 1:
        parts[0] += f"@{result.version}"
    if len({target.backend for target in targets if target.variant == result.variant}) > 1:
        parts.insert(2, result.backend)
    return "/".join(parts)


def explain_command(runs: Runs, result: Result, outcome: Outcome) -> str:
    words = ["resume-conform", "explain", str(runs.path_of(result)), short_id(result, runs.results)]
    if result.trials > 1 and outcome.trials:
        words += ["--trial", str(outcome.trials[0])]
    return shlex.join(words)


def outcome_line(result: Result, outcome: Outcome) -> str:
    part = share(result, outcome)
    return (f"{part}, {outcome.verdict}: " if part else "") + sentence(outcome.summary)


def web_address(promise: PromiseRecord | None) -> str | None:
    """The promise's URL, if it is safe to link to."""
    url = promise and promise.url
    return url if url and re.fullmatch(r"https?://[\w./#%?=&:~+-]+", url, re.ASCII) else None


@dataclass(frozen=True)
class Finding:
    """The violations in one framework that have one cause and fall under one promise."""

    promise: PromiseRecord | None
    cases: list[tuple[Result, Outcome]]

    @property
    def where(self) -> str:
        result, outcome = self.cases[0]
        part = share(result, outcome)
        where = f"{result.framework} {result.version} {result.variant}, {result.case}"
        where = f"{result.scenario}, at {result.effect}" if result.effect else where
        return where + (f" ({part})" if part else "")

    @property
    def advice(self) -> str:
        return advice(self.cases[0][1])

    def commands(self, runs: Runs) -> list[str]:
        """To see more; and for an application, to run the case again."""
        result, outcome = self.cases[0]
        commands = [explain_command(runs, result, outcome)]
        if result.effect:
            (config,) = [t.config for t in runs.results.targets if t.target_id == result.target_id]
            case = ["--scenario", result.scenario, "--effect", result.effect]
            commands.append(shlex.join(["resume-conform", "check", config or "", *case]))
        return commands

    def account(self, run: Results) -> list[str]:
        """What happened in the first case, and where else it shows."""
        first, outcome = self.cases[0]
        scenarios: dict[str, dict[str, str]] = defaultdict(dict)
        labels: dict[str, str] = {}
        for result, each in self.cases:
            if (result.target_id, result.case) != (first.target_id, first.case):
                if result.target_id not in labels:
                    target = short_id(result, run).rpartition("/")[0]
                    labels[result.target_id] = target.removeprefix(result.framework).lstrip("/@")
                part = share(result, each)
                named = result.case + (f" ({part})" if part else "")
                scenarios[labels[result.target_id]].setdefault(result.case, named)
        targets: dict[str, list[str]] = defaultdict(list)
        for target, names in scenarios.items():
            targets[", ".join(names.values())].append(target)
        others = "; ".join(f"on {', '.join(alike)}: {names}" for names, alike in targets.items())
        told = f"{sentence(outcome.summary)} Effects: {effect_counts(outcome.effects)}."
        if first.effect and len(scenarios) == 1:
            others = f"in {next(iter(targets))}"
        return [told, f"Also {others}."] if others else [told]


def findings(run: Results) -> dict[str, list[Finding]]:
    """Under a headline for each cause, in the order in which causes are declared."""
    headlines = {cause.value: headline for cause, headline in HEADLINES.items()}
    causes: dict[str, dict[object, Finding]] = {cause: {} for cause in headlines}
    for result in run.violations:
        for outcome in outcomes_of(result):
            if outcome.verdict is Verdict.FAIL:
                alike = causes.setdefault(outcome.cause or outcome.kind or "violation", {})
                key = (result.framework, outcome.promise)
                alike.setdefault(key, Finding(outcome.promise, [])).cases.append((result, outcome))
    titled = {}
    for cause, alike in causes.items():
        broken = dict.fromkeys(r.property for found in alike.values() for r, _ in found.cases)
        if broken:
            titled[f"{headlines.get(cause, cause)} ({', '.join(broken)})"] = list(alike.values())
    return titled


@dataclass(frozen=True)
class Gap:
    """The cases that gave no verdict for one reason."""

    result: Result
    outcome: Outcome
    cases: set[tuple[str, str]]

    def headline(self, run: Results) -> str:
        more = f" and {len(self.cases) - 1} more" if len(self.cases) > 1 else ""
        return f"No verdict ({self.outcome.verdict}): {short_id(self.result, run)}{more}"


def gaps(run: Results) -> list[Gap]:
    found: dict[tuple[Verdict, str], Gap] = {}
    for result in run.unmeasured:
        for outcome in outcomes_of(result):
            if not outcome.verdict.is_measured:
                key = (outcome.verdict, outcome.summary)
                gap = found.setdefault(key, Gap(result, outcome, set()))
                gap.cases.add((result.target_id, result.case))
    return list(found.values())


def notes(run: Results) -> list[str]:
    supported = {r.target_id for r in run.results if r.verdict is not Verdict.UNSUPPORTED}
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for result in run.results:
        if result.target_id not in supported:
            reasons[result.target_id][sentence(result.summary)] = None
    said = [f"{target} is unsupported here. {' '.join(why)}" for target, why in reasons.items()]
    said += _not_tested([result for result in run.results if result.effect])
    if racy := list(dict.fromkeys(f"{r.framework} {r.variant}" for r in run.results if r.racy)):
        said.append(f"In {', '.join(racy)} a race decides some results; --repeat narrows them.")
    if retries := sum({(r.target_id, r.scenario): r.retries for r in run.results}.values()):
        said.append(f"{counted(retries, 'trial')} had to be run again because the fault missed.")
    if seeds := sorted({result.seed for result in run.results if result.seed is not None}):
        said.append(f"Random kills were drawn with --seed {' and '.join(map(str, seeds))}.")
    if run.points:
        said.append(f"Only these points were run: {', '.join(run.points)}.")
    if run.shard:
        said.append(f"This is shard {run.shard.index} of {run.shard.count}.")
    if run.left_out:
        said.append(f"Left out: {', '.join(run.left_out)}. Add --deep to run them.")
    return said


def _not_tested(results: list[Result]) -> list[str]:
    """What a check did not do to an application."""
    if not results:
        return []
    tested = {result.case for result in results if result.verdict is not Verdict.UNSUPPORTED}
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for result in {r.case: r for r in reversed(results) if r.case not in tested}.values():
        reasons[result.summary] = {result.scenario: None} | reasons[result.summary]
    for name in APP_SCENARIOS:
        if all(result.scenario != name for result in results):
            reasons["not selected"][name] = None
    return [
        *(f"Not tested ({why}): {', '.join(names)}." for why, names in reasons.items()),
        "Never tested: effects that bypass the stand-in, two faults in one run, and power loss.",
    ]
