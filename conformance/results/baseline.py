"""The results that a project expects, as TOML that people read and comment on."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from resume_conform.adapters.registry import installed_adapters
from resume_conform.adapters.remedies import REMEDIES
from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.files import line_of, parse_toml, read_text, write_atomically
from resume_conform.conformance.results.records import (
    APPLICATION,
    Result,
    Results,
    TargetRecord,
    case_id,
    is_measured,
    kinds_of,
)
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.scenarios.application import APP_PROPERTIES, APP_SCENARIOS
from resume_conform.scenarios.catalogue import SCENARIOS

FORMAT = 1
MAX_BYTES = 4 * 2**20
RACY = "racy"

_EXPECTATION = re.compile(r"pass|vacuous|delegated|unsupported|racy|fail(: [a-z-]+(, [a-z-]+)*)?")
_NEW_FILE = f"""\
# The results that `resume-conform run --baseline` expects. Updating keeps your comments.
# Write "racy" for a result that may come out either way.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Departure:
    where: str
    what: str


@dataclass(frozen=True)
class Baseline:
    """A table is named `framework/variant/backend`, so that it holds for any release. One named
    `framework@version/...` takes precedence on that release."""

    path: Path
    tables: dict[str, dict[str, str]]
    seed: int | None

    def expected(self, target_id: str, case: str, property: str) -> str | None:
        tables = (self.tables.get(name, {}) for name in (target_id, _unversioned(target_id)))
        return next(filter(None, (table.get(f"{case}/{property}") for table in tables)), None)

    def departure(self, result: Result) -> str | None:
        """How a measured result differs from what is expected of it, if it does."""
        expected = self.expected(result.target_id, result.case, result.property)
        got, fails = _outcome(result), result.verdict is Verdict.FAIL
        if not result.verdict.is_measured or expected == got or (expected == "fail" and fails):
            return None
        if expected is None:
            return f"new failure ({got}), which the baseline does not list" if fails else None
        if expected == RACY and result.verdict is not Verdict.UNSUPPORTED:
            return None
        if expected.startswith("fail"):
            name = {Verdict.FAIL: "fails differently", Verdict.PASS: "unexpected pass"}
            return f"{name.get(result.verdict, 'changed')}: expected {expected!r}, got {got!r}"
        return f"{'new failure' if fails else 'changed'}: expected {expected!r}, got {got!r}"

    def departures(self, run: Results) -> list[Departure]:
        found = [
            Departure(case_id(result), what)
            for result in run.results
            if (what := self.departure(result))
        ]
        return found + self.strays(run.targets)

    def strays(self, targets: Sequence[TargetRecord] = ()) -> list[Departure]:
        """Entries that no run could check. A case that was merely not selected is no stray."""
        cases = {f"{s.name}/{name}" for s in SCENARIOS.values() for name in s.properties}
        known = {
            f"{adapter.name}/{variant.name}{remedy}/{backend.name}": cases
            for adapter in installed_adapters()[0]
            for variant in adapter.variants
            for backend in variant.backends
            for remedy in ("", *(f"+{name}" for name in REMEDIES))
        }
        for target in targets:
            parts = itertools.product(APP_SCENARIOS, target.effects, APP_PROPERTIES)
            known[_unversioned(target.target_id)] = set(map("/".join, parts)) or cases
        checks_one = any(target.framework == APPLICATION for target in targets)
        return [
            Departure(f"{name}/{key}", "this entry matches no known case")
            for name, table in self.tables.items()
            if checks_one or not name.startswith(f"{APPLICATION}/")  # Only its config could tell.
            for key in table
            if key not in known.get(_unversioned(name), ())
        ]


def load_baseline(path: Path) -> Baseline:
    return _parse(path, read_text(path, MAX_BYTES))


def update_baseline(path: Path, run: Results) -> int:
    """Write the run's results into the file, leaving all else. Returns how many entries changed."""
    if gap := next((result for result in run.results if not is_measured(result)), None):
        raise UsageError(
            f"{gap.target_id}/{gap.case} gave no verdict ({gap.summary}), and a baseline "
            "excuses no error. Run it again."
        )
    if run.points:
        raise UsageError("This run has only some points of its sweeps. Run it without --point.")
    text = read_text(path, MAX_BYTES) if path.is_file() else ""
    text = text if text.strip() else _NEW_FILE
    before, document = _parse(path, text), tomlkit.parse(text)
    if (seed := next((r.seed for r in run.results if r.seed is not None), None)) is not None:
        document["seed"] = seed
    releases = Counter(_unversioned(target.target_id) for target in run.targets)
    changed = 0
    for result in run.results:
        name, key = result.target_id, f"{result.case}/{result.property}"
        if releases[_unversioned(name)] == 1 and key not in before.tables.get(name, {}):
            name = _unversioned(name)
        expected = before.expected(result.target_id, result.case, result.property)
        listed = key in before.tables.get(name, {}) or expected == RACY
        if listed and not before.departure(result):
            continue
        table: Any = document.setdefault(name, tomlkit.table())
        table[key] = RACY if result.racy else _outcome(result)
        changed += 1
    write_atomically(path, tomlkit.dumps(document))
    return changed


def _unversioned(target_id: str) -> str:
    return re.sub(r"@(local|[0-9][\w.+!]*)(?=/)", "", target_id, count=1)


def _outcome(result: Result) -> str:
    if result.verdict is not Verdict.FAIL:
        return result.verdict.value
    kinds = kinds_of(result)
    return f"fail: {', '.join(kinds)}" if kinds else "fail"


def _parse(path: Path, text: str) -> Baseline:
    def malformed(problem: str, *keys: str) -> UsageError:
        return UsageError(f"{path}, line {line_of(text, *keys)}: {problem}")

    document = parse_toml(path, text)
    version, seed = document.pop("format", None), document.pop("seed", None)
    if type(version) is not int:
        raise malformed(f"a baseline begins with 'format = {FORMAT}'.", "format")
    if version != FORMAT:
        advice = " Upgrade resume-conform." * (version > FORMAT)
        raise malformed(f"format {version}, and this release reads {FORMAT}.{advice}", "format")
    if seed is not None and type(seed) is not int:
        raise malformed("the seed must be a whole number.", "seed")
    for name, table in document.items():
        if not isinstance(table, dict):
            raise malformed(f"unknown key {name!r}; entries go under a target's table.", name)
        for key, value in table.items():
            if isinstance(value, dict):
                raise malformed(
                    f'write ["target"] and "scenario/PROPERTY", not {key!r}.', name, key
                )
            if value in ("error", "inconclusive"):
                raise malformed(f"{value!r} cannot be expected: it is never excused.", name, key)
            if isinstance(value, str):  # However it was spaced or capitalised.
                table[key] = re.sub(r"\s*([:,])\s*", r"\1 ", value.strip().lower())
            if not isinstance(value, str) or not _EXPECTATION.fullmatch(table[key]):
                raise malformed(
                    f"{value!r} is not one of pass, fail, 'fail: KIND', vacuous, delegated, "
                    "unsupported and racy.",
                    name,
                    key,
                )
    return Baseline(path, document, seed)
