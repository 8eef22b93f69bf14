"""Runs every command in the README and the docs, as written: `nox -s doc_commands`.

Each page gets a fresh clone, and its commands run there in order, with whichever resume-conform
is on PATH. Name pages after `--` to run only those.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

# The project's own checks, which `.ci/run` runs, and the runs that `nox -s publish` makes.
RUN_ELSEWHERE = re.compile(r"\bnox\b|\.venv/bin/pytest")
GENERATED = "results.md"


def commands(page):
    """Those in `sh` blocks, and those in running text that have options and no placeholder."""
    found = re.finditer(r"(?s)```(\w*)\n(.*?)```|`(resume-conform [^`]*--[^`]*)`", page.read_text())
    for language, block, inline in (match.groups() for match in found):
        if language == "sh":
            yield from filter(None, block.replace("\\\n", " ").splitlines())
        elif inline and not re.search(r"\b[A-Z]{2,}\b", inline):
            yield " ".join(inline.split())


def failures(page):
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        for command in commands(page):
            if RUN_ELSEWHERE.search(command):
                continue
            ran = subprocess.run(["bash", "-c", command], cwd=clone, capture_output=True, text=True)
            # Status 1 is a gate that failed, which is what some of them are there to show.
            may_find = re.search(r"resume-conform (check|diff)|--baseline|--strict", command)
            worked = ran.returncode in ((0, 1) if may_find else (0,))
            print(f"{ran.returncode}  {page.name}: {command}", flush=True)
            if not worked or "Traceback" in ran.stderr:
                print(ran.stdout[-1000:], ran.stderr[-1000:])
                yield command


if __name__ == "__main__":
    pages = [ROOT / name for name in sys.argv[1:]] or [
        ROOT / "README.md",
        *ROOT.glob("docs/**/*.md"),
    ]
    failed = [command for page in pages if page.name != GENERATED for command in failures(page)]
    sys.exit(f"{len(failed)} commands failed." if failed else 0)
