"""A bisection in the terminal. Its last line names the release."""

from resume_conform.conformance.results.diff import Pair
from resume_conform.conformance.runs.bisect import Boundary, Probe
from resume_conform.reports.diff_report import package_changes
from resume_conform.reports.screen import Screen
from resume_conform.reports.wording import verdict_text


def _verdicts(probe: Probe) -> str:
    return ", ".join(f"{result.property} {verdict_text(result)}" for result in probe.results)


def show_probe(screen: Screen, probe: Probe) -> None:
    text = f"skipped: {probe.problem}" if probe.problem else _verdicts(probe)
    screen.paragraph(text, label=(f"{probe.release:<10} ", "bold"))


def show_boundary(screen: Screen, boundary: Boundary) -> None:
    before, after = boundary.last_before, boundary.first_after
    framework = after.results[0].framework
    screen.line()
    if before.verdicts == after.verdicts:
        ends = f"{framework} {before.release} and {after.release}"
        screen.line((f"The two ends agree, so there is nothing to bisect: {ends}.", "bold"))
        return
    screen.paragraph(_verdicts(before), label=f"Up to {before.release}: ")
    screen.paragraph(_verdicts(after), label=f"From {after.release}: ")
    if changes := ", ".join(package_changes(Pair(before.target, after.target))):
        screen.paragraph(f"Packages that changed: {changes}.")
    if after.folder:
        screen.line(f"The runs, one folder for each release: {after.folder.path.parent}")
    last = f"The verdict changes at {framework} {after.release}"
    if boundary.untestable:
        last += f", or at {' or '.join(boundary.untestable)}, which could not be tested"
    screen.line((f"{last}.", "bold"))
