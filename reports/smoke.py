"""What `smoke` found."""

import shlex
from pathlib import Path

from resume_conform.conformance.results.records import outcomes_of
from resume_conform.conformance.runs.smoke import Probed
from resume_conform.reports.grouping import grouped
from resume_conform.reports.screen import Screen

_STYLES = {"ok": "green", "skipped": "dim", "look": "yellow", "broken": "bold red"}
_LOOK = "Make sure that this is the framework's doing, and that the call is the documented one"


def show_probes(screen: Screen, folder: Path, probes: list[Probed]) -> None:
    for target, own in grouped(probes, lambda probe: probe.result.target_id).items():
        screen.line((target, "bold"))
        said = set()
        for probe in own:
            screen.line((f"  {probe.status:9}", _STYLES[probe.status]), probe.what)
            gaps = (o.summary for o in outcomes_of(probe.result) if not o.verdict.is_measured)
            summary = next(gaps, probe.result.summary)
            if probe.status in ("ok", "skipped") or summary in said:
                continue
            said.add(summary)  # One slip, such as a failed import, can break every probe.
            screen.paragraph(f"{_LOOK}: {summary}" if probe.status == "look" else summary, 11)
            case = f"{target}/{probe.result.scenario}"
            screen.line(" " * 11, shlex.join(["resume-conform", "explain", str(folder), case]))
        screen.line()
