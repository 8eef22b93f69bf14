"""The matrix of properties by target: what each cell says, in any format."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from resume_conform.conformance.results.records import APPLICATION, Result, Results, TargetRecord
from resume_conform.conformance.scoring.contract import MEANINGS, PROPERTIES, Verdict, plainly

_WORDS = {
    Verdict.PASS: "pass",
    Verdict.FAIL: "FAIL",
    Verdict.VACUOUS: "vacuous",
    Verdict.DELEGATED: "app",
    Verdict.UNSUPPORTED: "-",
    Verdict.INCONCLUSIVE: "?",
    Verdict.ERROR: "ERROR",
}

LEGEND = {
    "pass": MEANINGS[Verdict.PASS],
    "pass*": "held, and in some scenarios is left to the application",
    "FAIL": "the ledger shows a violation, in this many scenarios",
    "vacuous": MEANINGS[Verdict.VACUOUS],
    "partly": "held where the run went on, and is vacuous in a few scenarios",
    "app": f"delegated: {MEANINGS[Verdict.DELEGATED]}",
    "-": f"unsupported: {MEANINGS[Verdict.UNSUPPORTED]}",
    "?": f"inconclusive: {MEANINGS[Verdict.INCONCLUSIVE]}",
    "ERROR": MEANINGS[Verdict.ERROR],
}


@dataclass(frozen=True)
class Cell:
    """One property on one target, over all its scenarios."""

    results: list[Result]
    changed: bool
    """Some scenario came out otherwise on the release in the row above."""

    @cached_property
    def verdict(self) -> Verdict | None:
        verdicts = {result.verdict for result in self.results}
        worst = min(verdicts, key=lambda verdict: verdict.rank, default=None)
        # Some scenarios are the application's on any framework, and must not hide every pass.
        return Verdict.PASS if worst is Verdict.DELEGATED and Verdict.PASS in verdicts else worst

    @cached_property
    def word(self) -> str:
        """A key of the legend, or nothing where no scenario was run."""
        if self.verdict is Verdict.PASS and any(
            r.verdict is Verdict.DELEGATED for r in self.results
        ):
            return "pass*"
        counts = Counter(result.verdict for result in self.results)
        if self.verdict is Verdict.VACUOUS and counts[Verdict.PASS] > 2 * counts[Verdict.VACUOUS]:
            return "partly"
        return _WORDS[self.verdict] if self.verdict else ""

    @property
    def text(self) -> str:
        if self.verdict is Verdict.FAIL and self.results[0].effect:
            return f"{self.word} {self.results[0].kind}"
        failures = sum(result.verdict is Verdict.FAIL for result in self.results)
        return self.word + (f" {failures}" if failures else "") + "!" * self.changed


@dataclass(frozen=True)
class Row:
    target: TargetRecord
    label: str
    cells: list[Cell]


@dataclass(frozen=True)
class Matrix:
    properties: list[str]
    sections: dict[str, list[Row]]
    """Rows are variants; or, where a framework has several releases, the releases of a variant."""

    in_application: bool

    @property
    def meanings(self) -> dict[str, str]:
        meanings = {n: plainly(n, in_application=self.in_application) for n in self.properties}
        return {name: meaning for name, meaning in meanings.items() if meaning}

    @property
    def legend(self) -> dict[str, str]:
        cells = [cell for rows in self.sections.values() for row in rows for cell in row.cells]
        used = {cell.word for cell in cells}
        legend = {word: text for word, text in LEGEND.items() if word in used}
        if self.in_application and "FAIL" in legend:
            legend["FAIL"] = MEANINGS[Verdict.FAIL]
        if any(cell.changed for cell in cells):
            legend["!"] = "changed since the release above"
        return legend


def matrix_of(run: Results) -> Matrix:
    results: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in run.results:
        results[result.target_id, result.property].append(result)
    measured = {name for _, name in results}
    properties = [name for name in PROPERTIES if name in measured] + sorted(
        measured - set(PROPERTIES)
    )
    sections: dict[str, list[Row]] = defaultdict(list)
    for target in run.targets:
        if not any((target.target_id, name) in results for name in properties):
            continue
        if target.framework == APPLICATION:
            sections |= _by_effect(target, run, properties)
            continue
        family = [other for other in run.targets if other.framework == target.framework]
        setup = target.variant
        if len({other.backend for other in family if other.variant == target.variant}) > 1:
            setup += f"/{target.backend}"
        history = len({other.version for other in family}) > 1
        rows = sections[f"{target.framework} {setup if history else target.version}"]
        cells = []
        for index, name in enumerate(properties):
            own = results.get((target.target_id, name), [])
            above = rows[-1].cells[index].results if history and rows else []
            cells.append(Cell(own, _differ(above, own)))
        rows.append(Row(target, target.version if history else setup, cells))
    return Matrix(properties, dict(sections), all(result.effect for result in run.results))


def _by_effect(target: TargetRecord, run: Results, properties: list[str]) -> dict[str, list[Row]]:
    """An application is one target, so its scenarios make the rows."""
    own = [result for result in run.results if result.target_id == target.target_id]
    sections: dict[str, list[Row]] = defaultdict(list)
    for first in {result.case: result for result in own}.values():
        cells = [
            Cell([r for r in own if (r.case, r.property) == (first.case, n)], False)
            for n in properties
        ]
        title = f"{target.variant}: " * (len(run.targets) > 1) + (first.effect or "")
        sections[title].append(Row(target, first.scenario, cells))
    return sections


def _differ(above: list[Result], own: list[Result]) -> bool:
    before = {result.scenario: (result.verdict, result.kind) for result in above}
    return any(before.get(r.scenario, (r.verdict, r.kind)) != (r.verdict, r.kind) for r in own)
