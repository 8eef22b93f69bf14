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

from resume_conform.conformance.baseline import load_baseline
from resume_conform.conformance.contract import Verdict
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.conformance.loading import Runs
from resume_conform.conformance.results import Result, is_measured, outcomes_of
from resume_conform.conformance.runner.cases import Case
from resume_conform.conformance.runner.lab import Targets
from resume_conform.conformance.runner.session import Request, Session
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
        targets = Targets(
            option(""),
            option("-variant") or (),
            option("-backend") or (),
            python=option("-python") and Path(option("-python")),
            dsn=os.environ.get("RESUME_CONFORM_DSN"),
        )
        try:
            self.baseline = option("-baseline") and load_baseline(Path(option("-baseline")))
            seed = self.baseline.seed if self.baseline else None
            request = Request(targets, option("-scenario") or (), deep=option("-deep"), seed=seed)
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

    def measure(self, case: Case) -> list[Result]:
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
            for name in case.scenario.properties:
                yield _ResultItem.from_parent(
                    self, name=f"{case.id}/{name}", cases=self._cases, case=case, property=name
                )
        for stray in self._cases.baseline.strays() if self._cases.baseline else ():
            yield _StrayEntry.from_parent(self, name=f"baseline/{stray.where}")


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
    def __init__(self, *, cases: Cases, case: Case, property: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._cases, self._case, self._property = cases, case, property
        target, baseline = case.target.name.target_id, cases.baseline
        expected = baseline and baseline.expected(target, case.scenario.name, property)
        if expected and expected.startswith(("fail", "racy")):
            strict, reason = expected != "racy", f"the baseline expects {expected!r}"
            self.add_marker(pytest.mark.xfail(strict=strict, raises=Violation, reason=reason))

    def runtest(self) -> None:
        session, baseline = self._cases.session, self._cases.baseline
        result = next(r for r in self._cases.measure(self._case) if r.property == self._property)
        outcomes = outcomes_of(result)
        lines = [f"{result.verdict}: {wording.outcome_line(result, o)}" for o in outcomes]
        if result.verdict is Verdict.FAIL or not is_measured(result):
            runs = Runs.of([(session.folder.path, session.results())])
            lines += [f"Effects: {wording.effect_counts(result.effects)}."] * bool(result.effects)
            lines.append(wording.explain_command(runs, result, outcomes[0]))
        message = "\n".join(map(wording.printable, lines))
        departure = baseline and baseline.departure(result)
        # An unexpected pass is left to the strict xfail, so that pytest reports it as one.
        if not is_measured(result) or (departure and not departure.startswith("unexpected pass")):
            pytest.fail(f"{departure}\n{message}" if departure else message, pytrace=False)
        if result.verdict is Verdict.FAIL:
            raise Violation(message)
        if result.verdict is not Verdict.PASS:
            pytest.skip(message)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, Violation):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)
