"""Judges a stored ledger again, with today's scorer and no framework."""

from contextlib import closing
from pathlib import Path

from resume_conform import __version__
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.loading import load_results, parse_results
from resume_conform.conformance.results.records import Results
from resume_conform.conformance.results.tally import tally
from resume_conform.ledger.database import Ledger
from resume_conform.ledger.errors import UnreadableLedger


def rescore(path: Path) -> Results:
    """Given a run's folder, its results file or its ledger. Only the ledger is read."""
    file = RunFolder.of(path).ledger if path.is_dir() or path.name == "results.json" else path
    with closing(Ledger.read(file)) as ledger:
        if (header := ledger.run_header()) is None:
            raise UnreadableLedger(f"{file} is not the ledger of a 'run'.")
        run = parse_results(header, file)
        targets = {target.target_id: target for target in run.targets}
        results = [
            result
            for target, scenario in (ledger.cases() if run.complete else ledger.cases_begun())
            for result in tally(ledger, targets[target], scenario)
        ]
    return run.model_copy(update={"results": results, "tool_version": __version__})


def load_so_far(path: Path) -> Results:
    """A run, finished or not. If it was killed it saved no results, but its ledger has them."""
    run = load_results(path, whole=False)
    return run if run.complete or not RunFolder.of(path).ledger.exists() else rescore(path)
