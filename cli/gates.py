"""What a run comes to: its departures, its last line and its exit status."""

from dataclasses import dataclass
from pathlib import Path

from resume_conform.cli.output import stdout_screen
from resume_conform.cli.status import Status
from resume_conform.conformance.baseline import Baseline, Departure, load_baseline
from resume_conform.conformance.loading import Runs
from resume_conform.conformance.results import Results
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
        gates = []
        if self.strict:
            gates.append(f"--strict {'fails' if run.violations else 'passes'}")
        if self.baseline:
            failing = f"fails with {counted(len(departures), 'departure')}"
            gates.append(f"--baseline {failing if departures else 'passes'}")
        if not gates:
            return Conclusion(
                Status.OK, f"{found}.", [], " To gate, add --strict or --baseline FILE."
            )
        failed = departures or (self.strict and run.violations)
        status = Status.GATE_FAILED if failed else Status.OK
        return Conclusion(status, f"{found}: {'; '.join(gates)}.", departures)

    def show(self, folder: Path, run: Results) -> Status:
        """Print a run that has just been written."""
        screen, conclusion = stdout_screen(), self.conclude(run)
        show_run(screen, Runs.of([(folder, run)]), conclusion.departures)
        screen.line(f"Results and evidence: {folder}")
        conclusion.show(screen)
        return conclusion.status
