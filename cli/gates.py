"""What a run comes to: its departures, its last line and its exit status."""

from dataclasses import dataclass
from pathlib import Path

from resume_conform.cli.output import stdout_screen
from resume_conform.cli.status import Status
from resume_conform.conformance.results.baseline import Baseline, Departure, load_baseline
from resume_conform.conformance.results.loading import Runs
from resume_conform.conformance.results.records import Results
from resume_conform.conformance.scoring.contract import Verdict
from resume_conform.reports.screen import Screen
from resume_conform.reports.terminal import show_run
from resume_conform.reports.wording import counted


@dataclass(frozen=True)
class Conclusion:
    status: Status
    line: str
    departures: list[Departure]
    advice: str = ""

    def show(self, screen: Screen) -> None:
        screen.line((self.line + self.advice, "bold red" if self.status else "bold"))


@dataclass(frozen=True)
class Gates:
    strict: bool
    baseline: Baseline | None

    @classmethod
    def of(cls, strict: bool, baseline: Path | None) -> "Gates":
        return cls(strict, load_baseline(baseline) if baseline else None)

    def conclude(self, run: Results) -> Conclusion:
        """An incomplete measurement outranks a failed gate, whose count would be too low."""
        departures = self.baseline.departures(run) if self.baseline else []
        found = (
            f"{counted(len(run.violations), 'violation')} in {counted(len(run.results), 'result')}"
        )
        if not run.complete:
            return Conclusion(Status.INTERRUPTED, f"Interrupted, with {found} so far.", departures)
        if not run.results:
            return Conclusion(Status.INCOMPLETE, "Nothing ran.", departures)
        if run.unmeasured:
            line = f"{found}; incomplete, as {len(run.unmeasured)} gave no verdict."
            return Conclusion(Status.INCOMPLETE, line, departures)
        # An application is the user's own, so its violations fail unless a baseline accepts them.
        is_check = all(result.effect for result in run.results)
        strict = self.strict or (is_check and not self.baseline)
        if not (strict or self.baseline):
            advice = " To gate, add --strict or --baseline FILE."
            return Conclusion(Status.OK, f"{found}.", [], advice)
        failed = bool(departures or (strict and run.violations))
        if not failed and (hollow := self._why_hollow(run)):
            return Conclusion(Status.INCOMPLETE, f"{found}, but {hollow}.", departures)
        gates = [f"--strict {'fails' if run.violations else 'passes'}"] * self.strict
        if self.baseline:
            failing = f"fails with {counted(len(departures), 'departure')}"
            gates.append(f"--baseline {failing if departures else 'passes'}")
        line = f"{found}: {'; '.join(gates)}." if gates else f"{found}."
        return Conclusion(Status.GATE_FAILED if failed else Status.OK, line, departures)

    def _why_hollow(self, run: Results) -> str | None:
        """Why it would mean nothing if the gate passed."""
        if self.baseline:
            entries = (self.baseline.expected(r.target_id, r.case, r.property) for r in run.results)
            return None if any(entries) else "the baseline has an entry for none of them"
        tested = any(r.verdict not in (Verdict.UNSUPPORTED, Verdict.VACUOUS) for r in run.results)
        return None if tested else "nothing was put to the test"

    def show(self, folder: Path, run: Results) -> Status:
        """Print a run that has just been written."""
        screen, conclusion = stdout_screen(), self.conclude(run)
        show_run(screen, Runs.of([(folder, run)]), conclusion.departures)
        screen.line(f"Results and evidence: {folder}")
        conclusion.show(screen)
        return conclusion.status
