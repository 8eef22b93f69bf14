"""Runs LangGraph and CrewAI again and again, and lists the verdicts that did not stay the same."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path


@contextlib.contextmanager
def busy_cores():
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def main(runs=20):
    seen, racy, statuses = defaultdict(Counter), set(), Counter()
    command = [sys.executable, "-m", "resume_conform", "run", "--framework=langgraph"]
    for number in range(runs):
        with (
            tempfile.TemporaryDirectory() as out,
            busy_cores() if number % 2 else contextlib.nullcontext(),
        ):
            run = subprocess.run(
                [*command, "--framework=crewai", f"--out={out}"], capture_output=True
            )
            rows = json.loads(Path(out, "results.json").read_text())["results"]
        statuses[run.returncode] += 1
        print(
            f"run {number + 1}: exit {run.returncode}, {run.stdout.decode().splitlines()[-1]}",
            flush=True,
        )
        for row in rows:
            case = "/".join(row[name] for name in ("framework", "variant", "scenario", "property"))
            seen[case][row["verdict"]] += 1
            if row["racy"]:
                racy.add(case)
            if row["verdict"] in ("error", "inconclusive"):
                print(f"  {case}: {row['summary']}")
    changed = {case: verdicts for case, verdicts in seen.items() if len(verdicts) > 1}
    for case, verdicts in changed.items():
        print(f"{'racy' if case in racy else 'UNSTABLE'} {case}: {dict(verdicts)}")
    print(f"{len(seen) - len(changed)} of {len(seen)} results were the same in all {runs} runs.")
    return bool(changed.keys() - racy) or set(statuses) != {0}


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
