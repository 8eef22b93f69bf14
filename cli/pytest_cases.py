"""Results as pytest items. A case is run when the first of its items is, so `-k` saves the work.

Under pytest-xdist each worker has a run of its own, and runs only the cases that it is handed.
"""

import asyncio
import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from resume_conform.cli.options import add_adapters
from resume_conform.conformance.apps.session import AppCase, CheckRequest, CheckSession
from resume_conform.conformance.engine.cases import Case
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.conformance.frameworks.lab import Targets
from resume_conform.conformance.results.baseline import departure, load_baseline
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import (
    Result,
    TargetRecord,
    is_measured,
    outcomes_of,
)
from resume_conform.conformance.runs.run import Measuring
from resume_conform.conformance.runs.session import Request, Session
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.reports import wording


class Violation(AssertionError):
    """The only failure that a baseline's xfail excuses."""


class Cases:
    def __init__(self, config: pytest.Config) -> None:
        def option(name: str) -> Any:
            return config.getoption(f"--resume-conform{name}")

        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._stack = contextlib.AsyncExitStack()
        self._begun = False
        self._failure: str | None = None
        config.add_cleanup(self._close)
        config.addinivalue_line("markers", "resume_conform: a case of resume-conform")
        self.session: Measuring[Any]
        self.targets: list[TargetRecord] = []
        try:
            add_adapters([Path(path) for path in option("-adapter") or ()])
            self.baseline = option("-baseline") and load_baseline(Path(option("-baseline")))
            scenarios = option("-scenario") or ()
            if option("") and option("-check"):
                raise UsageError("Give --resume-conform or --resume-conform-check, not both.")
            if option("-check"):
                self.session = check = CheckSession(CheckRequest(Path(option("-check")), scenarios))
                self.targets = [check.target]
                return
            targets = Targets(
                option("") or (),
                option("-variant") or (),
                option("-backend") or (),
                python=option("-python") and Path(option("-python")),
                dsn=os.environ.get("RESUME_CONFORM_DSN"),
            )
            seed = self.baseline.seed if self.baseline else None
            request = Request(targets, scenarios, deep=option("-deep"), seed=seed)
            opening = self._stack.enter_async_context(Session.opened(request, lambda news: None))
            self.session = self._loop.run(opening)
        except (UsageError, SetupError) as error:
            raise pytest.UsageError(f"resume-conform: {error}") from None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        # In a wrapper, so that -k, -m and --deselect come after us and apply.
        root = _Root.from_parent(
            session, name="resume-conform", nodeid="resume-conform", cases=self
        )
        items.extend(session.genitems(root))
        return (yield)

    def measure(self, case: Case | AppCase) -> list[Result]:
        if not self._begun:
            self._begun = True
            try:
                self._loop.run(self._stack.enter_async_context(self.session.begun()))
            except (UsageError, SetupError) as error:
                self._failure = str(error)
        if self._failure:
            pytest.fail(wording.printable(self._failure), pytrace=False)
        return self._loop.run(self.session.measure(case))

    def _close(self) -> None:
        self._loop.run(self._stack.aclose())
        self._loop.close()


class _Root(pytest.Collector):
    def __init__(self, *, cases: Cases, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._cases = cases

    def collect(self) -> Iterator[pytest.Item]:
        for case in self._cases.session.cases:
            for row in case.rows:
                name = "/".join([case.target_id, *row])
                yield _ResultItem.from_parent(
                    self, name=name, cases=self._cases, case=case, row=row
                )
        baseline = self._cases.baseline
        for stray in baseline.strays() if baseline else ():
            yield _StrayEntry.from_parent(self, name=f"baseline/{stray}")


class _Item(pytest.Item):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.add_marker("resume_conform")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath, 0, self.name


class _StrayEntry(_Item):
    def runtest(self) -> None:
        pytest.fail("This entry of the baseline matches no known case.", pytrace=False)


class _ResultItem(_Item):
    def __init__(
        self, *, cases: Cases, case: Case | AppCase, row: tuple[str, str], **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        self._cases, self._case, self._row = cases, case, row
        expected = cases.baseline and cases.baseline.expected(case.target_id, *row)
        if expected and expected.startswith(("fail", "racy")):
            strict, reason = expected != "racy", f"the baseline expects {expected!r}"
            self.add_marker(pytest.mark.xfail(strict=strict, raises=Violation, reason=reason))

    def runtest(self) -> None:
        session, baseline = self._cases.session, self._cases.baseline
        result = next(
            r for r in self._cases.measure(self._case) if (r.case, r.property) == self._row
        )
        outcomes = outcomes_of(result)
        lines = [f"{result.verdict}: {wording.outcome_line(result, o)}" for o in outcomes]
        if result.verdict is Verdict.FAIL or not is_measured(result):
            runs = Runs.of([(session.recording.folder.path, session.recording.results())])
            lines += [f"Effects: {wording.effect_counts(result.effects)}."] * bool(result.effects)
            lines.append(wording.explain_command(runs, result, outcomes[0]))
        message = "\n".join(map(wording.printable, lines))
        departs = baseline and departure(result, baseline.expected(result.target_id, *self._row))
        # An unexpected pass is left to the strict xfail, so that pytest reports it as one.
        if not is_measured(result) or (departs and not departs.startswith("unexpected pass")):
            pytest.fail(f"{departs}\n{message}" if departs else message, pytrace=False)
        if result.verdict is Verdict.FAIL:
            raise Violation(message)
        if result.verdict is not Verdict.PASS:
            pytest.skip(message)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, Violation):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)
