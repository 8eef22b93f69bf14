"""Reading and writing the files that users name."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from resume_conform.conformance.errors import UsageError, cannot_write


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8 text, with or without a byte-order mark, and with any line ending."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            # A pipe has no size, so the length of what is read is checked too.
            if os.fstat(file.fileno()).st_size > limit or len(text := file.read(limit + 1)) > limit:
                raise UsageError(f"{path} is over the limit of {limit // 2**20} MiB.")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"Cannot read {path}: it is not UTF-8 text.") from None
    return text


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        where = str(error).replace("end of document", f"line {len(text.splitlines())}")
        raise UsageError(f"{path} is not valid TOML: {where}.") from None


def line_of(toml: str, *keys: str | int) -> int:
    """The line of the deepest of these keys that can be found. tomllib keeps no positions."""
    lines, at, hits = toml.split("\n"), 0, [0]
    for key in keys:
        if isinstance(key, int):  # Which table of an array.
            at = hits[key] if key < len(hits) and lines[at].lstrip().startswith("[[") else at
            continue
        begins = re.compile(rf"""\s*\[*\s*["']?{re.escape(key)}["']?\s*[]=.]""")
        if not (hits := [n for n in range(at, len(lines)) if begins.match(lines[n])]):
            break
        at = hits[0]
    return at + 1


def real_destination(path: Path) -> Path:
    """Where a write to this path lands, once its symbolic links are followed."""
    real = Path(os.path.realpath(path))
    if any(map(os.path.islink, (real, *real.parents))):
        raise UsageError(f"Cannot write to {path}: its symbolic links form a loop.")
    return real


def write_atomically(path: Path, text: str) -> None:
    """Write a file so that a reader finds the old one or the new one, never a part."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            path.write_text(text, encoding="utf-8")
            return
        target = real_destination(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None
