"""What a diff says of the change itself: whether it is safe, and what becomes of parked runs."""

from collections.abc import Iterator
from dataclasses import dataclass

from resume_conform.conformance.results.diff import WORSE, Change, Pair
from resume_conform.conformance.results.loading import release_order
from resume_conform.conformance.results.records import Outcome, Result, is_measured, outcomes_of
from resume_conform.conformance.results.upgrades import ROLLBACK, UPGRADE, harms, on_one_release
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.conformance.scoring.judgement import counted, listed
from resume_conform.reports.document import Paragraph, Section
from resume_conform.reports.grouping import grouped
from resume_conform.reports.wording import sentence

_POINTS = ("parked", "crashed")
_FATES = {
    "finished": "finish",
    "stranded": "are stranded",
    "repeated": "fire a finished step again",
    "damaged": "go on with the wrong state",
    "breaks": "meet a release that fails with no fault at all",
    "fails-anyway": "fail just as they do with no change of release",
    "no-verdict": "gave no verdict",
    "unsupported": "could not be tested",
}
_HARMS = ("stranded", "repeated", "damaged", "breaks")


@dataclass(frozen=True)
class Crossing:
    """The way from one release of a target to another."""

    points: dict[str, str]
    """For each point of the scenario, one of the keys of `_FATES`."""
    worst: Outcome | None = None
    not_tested: str | None = None

    @classmethod
    def of(cls, pair: Pair, scenario: str) -> "Crossing":
        results = [result for result in pair.crossings if result.scenario == scenario]
        if not results:
            return cls({}, not_tested=pair.not_crossed or f"{scenario} was not run")
        results.sort(key=lambda result: result.property != "LIVE")
        flaws = [outcome for result in results for outcome in harms(result).values()]
        gaps = [o for r in results if not is_measured(r) for o in outcomes_of(r) + r.on_one_release]
        flaws += [outcome for outcome in gaps if not outcome.verdict.is_measured]
        return cls({point: _fate(results, point) for point in _POINTS}, next(iter(flaws), None))

    @property
    def safe(self) -> bool | None:
        """None if that is not known."""
        if any(fate in _HARMS for fate in self.points.values()):
            return False
        return None if self.not_tested or "no-verdict" in self.points.values() else True


def _fate(results: list[Result], point: str) -> str:
    if any("" in harms(result) for result in results):
        return "breaks"
    harmed = {result.property for result in results if point in harms(result)}
    if harmed:
        return "stranded" if "LIVE" in harmed else "repeated" if "EO" in harmed else "damaged"
    verdicts = _verdicts_at([o for result in results for o in result.outcomes], point)
    if Verdict.FAIL in verdicts:
        plain = [o for result in results for o in result.on_one_release]
        verdicts |= _verdicts_at(plain, on_one_release(point)) or {Verdict.INCONCLUSIVE}
    if verdicts <= {Verdict.UNSUPPORTED}:
        return "unsupported"
    if not all(verdict.is_measured for verdict in verdicts):
        return "no-verdict"
    return "fails-anyway" if Verdict.FAIL in verdicts else "finished"


def _verdicts_at(outcomes: list[Outcome], point: str) -> set[Verdict]:
    """What stopped a case before it had any point holds for every point."""
    whole = {on_one_release(None)}
    return {o.verdict for o in outcomes if point in o.points or set(o.points) <= whole}


def lead(pairs: list[Pair], worse: int) -> str:
    """The diff in one sentence. `worse` is the number of cases that it lists as such."""
    got_worse = f"{counted(worse, 'case')} got worse" if worse else "no case got worse"
    ends = [(p.before, p.after) for p in pairs if p.before and p.after]
    if not (ways := _ways(pairs, UPGRADE)):
        same = all(old.framework == new.framework for old, new in ends)
        why = "no target changes its release" if same else "the frameworks differ"
        return f"{got_worse.capitalize()}; {why}, so an upgrade of parked runs was not tested."
    doubts = [d for p in pairs for d in p.differences if d.change in (*WORSE, Change.UNMEASURED)]
    # A target that stores nothing has no run to carry over, and casts no doubt on the others.
    known = [way.safe for pair, way in ways if not pair.stores_nothing]
    if any(d.is_shown_worse for d in doubts):
        verdict = "is not safe"
    elif doubts or not known or not all(known):
        verdict = "is not known to be safe"
    else:
        verdict = "is safe as far as it was tested"
    moves = dict.fromkeys(
        (b.framework, a.version, b.version) for a, b in ends if a.version != b.version
    )
    forward = all(release_order(old) < release_order(new) for _, old, new in moves)
    routes = listed([f"{framework} from {old} to {new}" for framework, old, new in moves])
    runs = _what_becomes(ways, "runs that are parked now")
    return f"{'Upgrading' if forward else 'Moving'} {routes} {verdict}: {runs}, and {got_worse}."


def _ways(pairs: list[Pair], scenario: str) -> list[tuple[Pair, Crossing]]:
    return [(pair, Crossing.of(pair, scenario)) for pair in pairs if pair.spans_releases]


def _what_becomes(ways: list[tuple[Pair, Crossing]], parked: str) -> str:
    """The fate of parked runs, and that of crashed ones if it is the worse news."""
    harmed = {point for _, way in ways for point, fate in way.points.items() if fate in _HARMS}
    text = f"{parked} {_fates(ways, 'parked')}"
    if harmed == {"crashed"}:
        text += f", but those that the restart cuts off {_fates(ways, 'crashed')}"
    return text


def _fates(ways: list[tuple[Pair, Crossing]], point: str) -> str:
    """Such as "are stranded on functional". Where harm is done, it tells of that alone."""
    by_fate = grouped(ways, lambda way: way[1].points.get(point))
    parts = []
    for fate in [fate for fate in by_fate if fate in _HARMS] or by_fate:
        names = listed(list(dict.fromkeys(_variant(pair) for pair, _ in by_fate[fate])))
        text = _FATES[fate] if fate else "were not tested"
        parts.append(f"{text} on {names}" if len(by_fate) > 1 else text)
    return " and ".join(parts)


def _variant(pair: Pair) -> str:
    return pair.after.variant if pair.after else ""


def way_back(pairs: list[Pair]) -> Iterator[Section]:
    """Whether a rollback is safe. It changes no exit status."""
    if not (ways := [(pair, way) for pair, way in _ways(pairs, ROLLBACK) if not way.not_tested]):
        return
    safe = {way.safe for _, way in ways}
    verdict = "not safe" if False in safe else "not known to be safe" if None in safe else "safe"
    fates = _what_becomes(ways, "runs that have parked since the upgrade")
    flawed = grouped([w for w in ways if w[1].worst], lambda w: w[1].worst and w[1].worst.summary)
    details = [
        Paragraph(f"On {', '.join(_variant(pair) for pair, _ in alike)}: {sentence(summary or '')}")
        for summary, alike in flawed.items()
    ]
    yield Section(
        "The way back",
        [Paragraph(f"A rollback is {verdict}: {fates}."), *details],
        bad=False in safe,
    )


def not_tested(pairs: list[Pair]) -> Iterator[str]:
    for why, alike in grouped(pairs, lambda pair: pair.not_crossed).items():
        if why:
            where = f" on {', '.join(map(_variant, alike))}" if len(alike) < len(pairs) else ""
            yield sentence(f"The upgrade itself and the rollback were not tested{where}: {why}")
