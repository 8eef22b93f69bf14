"""The last line of a run, and its exit status."""

from resume_conform.cli.status import Status
from resume_conform.conformance.results import Results
from resume_conform.reports.screen import Screen
from resume_conform.reports.wording import counted


def conclude(screen: Screen, results: Results, strict: bool) -> Status:
    violations = f"{counted(len(results.violations), 'violation')}"
    found = f"{violations} in {counted(len(results.results), 'result')}"
    if not results.complete:
        line, status = f"Interrupted, with {found} so far.", Status.INTERRUPTED
    elif not results.results:
        line, status = "Nothing ran.", Status.INCOMPLETE
    elif results.unmeasured:
        line = f"{found}; incomplete, as {len(results.unmeasured)} gave no verdict."
        status = Status.INCOMPLETE
    elif not strict:
        line, status = f"{found}. To fail on them, add --strict.", Status.OK
    elif results.violations:
        line, status = f"{found}: --strict fails.", Status.GATE_FAILED
    else:
        line, status = f"{found}: --strict passes.", Status.OK
    screen.line((line, "bold red" if status else "bold"))
    return status
