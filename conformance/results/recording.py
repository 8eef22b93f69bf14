"""A run's folder while it is being filled."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from resume_conform import __version__
from resume_conform.conformance.results import folder as folders
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.records import (
    FORMAT,
    Result,
    Results,
    Shard,
    TargetName,
    TargetRecord,
)
from resume_conform.conformance.results.tally import tally
from resume_conform.ledger.database import Ledger


class Recording:
    def __init__(self, folder: RunFolder, header: Results, cases: int) -> None:
        self.folder = folder
        self.ledger = Ledger.create(folder.ledger)
        self.finished: dict[int, list[Result]] = {}
        """By the case's position."""
        self._header = header
        self._cases = cases
        self._clock = time.monotonic()

    def finish(self, position: int, target: TargetName, scenario: str) -> None:
        self.ledger.finish_case(position, target.target_id, scenario)
        self.finished[position] = tally(self.ledger, target, scenario)

    def results(self) -> Results:
        so_far = {
            "complete": len(self.finished) == self._cases,
            "seconds": round(time.monotonic() - self._clock, 2),
            "results": [result for _, found in sorted(self.finished.items()) for result in found],
        }
        return self._header.model_copy(update=so_far)

    def save(self) -> None:
        results = self.results()
        self.ledger.describe_run(results.header())
        self.folder.save(results)
        self.saved = results


@contextlib.contextmanager
def recording(
    out: Path | None,
    targets: Sequence[TargetRecord],
    cases: int,
    left_out: Sequence[str] = (),
    shard: Shard | None = None,
    points: Sequence[str] = (),
) -> Iterator[Recording]:
    """However the block ends, the cases that were finished are saved."""
    header = Results(
        format=FORMAT,
        complete=False,
        tool_version=__version__,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        shard=shard,
        points=list(points),
        left_out=list(left_out),
        targets=list(targets),
        results=[],
    )
    with folders.claimed(out) as folder:
        run = Recording(folder, header, cases)
        run.save()  # So that a run which is killed is seen to be incomplete.
        try:
            yield run
        finally:
            run.save()
            run.ledger.seal()
