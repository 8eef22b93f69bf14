"""Reading and writing the files that users name."""

import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from resume_conform.conformance.errors import UsageError, cannot_write

_CURLY_QUOTE = re.compile("[\u2018-\u201f]")

# TOML's brackets and equals signs. Strings and comments match too, to pass over what is in them.
_PUNCTUATION = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"' r"|'''.*?'{3,5}|'[^']*'|#[^\n]*|[][{}=]",
    re.DOTALL,
)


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
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("end of document", f"line {len(text.splitlines())}")
        raise UsageError(f"{path} is not valid TOML: {reason}.{_detail(text, reason)}") from None


def _detail(toml: str, reason: str) -> str:
    """The character and the line at which tomllib stopped, and the fix if it is plain."""
    position = re.search(r"\(at line (\d+), column (\d+)\)$", reason)
    if not position:
        return ""
    line, column = toml.split("\n")[int(position[1]) - 1], int(position[2]) - 1
    # tomllib stops after a bad escape, and at the line's end if a curly quote closes a string.
    bad_escape = reason.startswith(("Invalid hex", "Unescaped", "Escaped character"))
    if bad_escape:
        column = line.rfind("\\", 0, column)
    elif column == len(line) and (quotes := _CURLY_QUOTE.findall(line)):
        column = line.rindex(quotes[-1])
    sentences = []
    if character := line[column : column + 1]:
        name = unicodedata.name(character, "a character with no name")
        sentences.append(f"Found {name} (U+{ord(character):04X}).")
    if bad_escape:
        sentences.append("Put a path with backslashes in single quotes.")
    elif _CURLY_QUOTE.match(character):
        sentences.append("Use straight quotes.")
    elif character.isspace() and not character.isascii():
        sentences.append("Use an ordinary space.")
    sentences.append(f"The line: {line[max(0, column - 80) : column + 80].strip(' ')}")
    return " " + " ".join(sentences)


def line_of(toml: str, *keys: str | int) -> int:
    """The line of the deepest of these keys that a valid document has, or else 1.

    tomllib keeps no positions, so they are written into a copy as keys, and that is parsed:
    `a = 1` becomes `a.at_offset_2 = 1`, and a table's header is followed by a key of that kind.
    An element of an array has a line of its own only if it holds a key.
    """
    depth = 0

    def mark(token: re.Match[str]) -> str:
        nonlocal depth
        if token[0] == "=":
            return f".at_offset_{token.start()} ="
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if token[0] == "]" and depth == 0:
            return f"]\nat_offset_{token.start()} = 0"
        return token[0]

    node: Any = tomllib.loads(_PUNCTUATION.sub(mark, toml))
    offset = 0
    for key in keys:
        try:
            node = node[key]
        except (LookupError, TypeError):
            break
        if first := re.search(r"at_offset_(\d+)", repr(node)):
            offset = int(first[1])
            if isinstance(node, dict) and list(node) == [first[0]]:
                node = node[first[0]]
    return toml.count("\n", 0, offset) + 1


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
