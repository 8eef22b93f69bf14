"""A run's folder: `results.json`, `ledger.sqlite` and `evidence/`."""

import contextlib
import fcntl
import itertools
import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from resume_conform.conformance.errors import UsageError
from resume_conform.conformance.files import write_atomically
from resume_conform.conformance.results import FORMAT, Results
from resume_conform.ledger.database import Ledger

DEFAULT_PARENT = Path(".resume-conform")
MAX_RESULTS_BYTES = 64 * 2**20

_MARKER = ".resume-conform-run"
_OWN_FILES = ("results.json", "ledger.sqlite", "ledger.sqlite-wal", "ledger.sqlite-shm", "evidence")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, path: Path) -> "RunFolder":
        """The folder itself, or the one that holds a results file."""
        return cls(path if path.is_dir() else path.parent)

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def ledger(self) -> Path:
        return self.path / "ledger.sqlite"

    def evidence(self, trial: int) -> Path:
        return self.path / "evidence" / f"trial-{trial}"

    def open_ledger(self) -> Ledger:
        return Ledger.read(self.ledger)

    def save(self, results: Results) -> None:
        write_atomically(self.results, results.model_dump_json(indent=1) + "\n")


def check_out(out: Path) -> None:
    """Refuse a folder that cannot take a run, before any time is spent."""
    try:
        existing = next(path for path in (out, *out.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise UsageError(f"Cannot write to {out}: {existing} is not a folder.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise UsageError(f"Cannot write to {out}: no permission to write in {existing}.")
        taken = [name for name in _OWN_FILES if os.path.lexists(out / name)]
        if taken and not (out / _MARKER).exists():
            raise UsageError(
                f"{out / taken[0]} is not from a resume-conform run and would be overwritten. "
                "Choose another --out."
            )
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}.") from None


@contextlib.contextmanager
def claimed(out: Path | None) -> Iterator[RunFolder]:
    """An empty run folder, ours until the block ends. An earlier run in it is replaced."""
    with contextlib.ExitStack() as stack:
        try:
            path = out or _new_default()
            check_out(path)
            path.mkdir(parents=True, exist_ok=True)
            marker = stack.enter_context((path / _MARKER).open("a"))
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in _OWN_FILES:
                if (path / name).is_dir() and not (path / name).is_symlink():
                    shutil.rmtree(path / name)
                else:
                    (path / name).unlink(missing_ok=True)
        except BlockingIOError:
            raise UsageError(f"Another run is writing to {out}.") from None
        except OSError as error:
            raise UsageError(
                f"Cannot write to {out or DEFAULT_PARENT}: {error.strerror}."
            ) from None
        yield RunFolder(path)


def _new_default() -> Path:
    DEFAULT_PARENT.mkdir(exist_ok=True)
    (DEFAULT_PARENT / ".gitignore").write_text("*\n")
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        path = DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def load_results(path: Path) -> Results:
    """Read a run's results, given its folder or the file."""
    file = path / "results.json" if path.is_dir() else path
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_RESULTS_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    if len(raw) > MAX_RESULTS_BYTES:
        raise UsageError(f"{file} is over the limit of {MAX_RESULTS_BYTES // 2**20} MiB.")
    try:
        results = Results.model_validate_json(raw.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError) as error:
        raise UsageError(_what_is_wrong(file, raw, error)) from None
    if results.format != FORMAT:
        raise UsageError(_other_format(file, results.format))
    return results


def _what_is_wrong(file: Path, raw: bytes, error: ValidationError | UnicodeDecodeError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"{file} is not a results file: it is not UTF-8 text."
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError) as syntax:
        return f"{file} is not valid JSON, and may be truncated: {syntax}."
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        return f"{file} is not a resume-conform results file."
    if document["format"] != FORMAT:
        return _other_format(file, document["format"])
    first = error.errors()[0]
    return f"{file} is malformed at {'.'.join(map(str, first['loc']))}: {first['msg']}."


def _other_format(file: Path, found: int) -> str:
    advice = " Upgrade resume-conform." if found > FORMAT else ""
    return f"{file} has format {found}, and this release reads format {FORMAT}.{advice}"
