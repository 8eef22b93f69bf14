"""A mistake in a TOML file is shown where it is."""

import pytest

from resume_conform.conformance.files import line_of
from support import cli, refused


@pytest.mark.parametrize(
    ("line", "character", "fix"),
    [
        ("a = \u201cb\u201d", "LEFT DOUBLE QUOTATION MARK (U+201C)", "straight quotes"),
        ('a = "b\u201d', "RIGHT DOUBLE QUOTATION MARK (U+201D)", "straight quotes"),
        ("a =\u00a01", "NO-BREAK SPACE (U+00A0)", "ordinary space"),
        (r'a = "C:\Users\me"', "REVERSE SOLIDUS (U+005C)", "single quotes"),
        (r'a = "C:\me"', "REVERSE SOLIDUS (U+005C)", "single quotes"),
        ("a = 1\u200b", "ZERO WIDTH SPACE (U+200B)", ""),
        ("a = \x1b[2J", "(U+001B)", ""),
    ],
)
def test_the_line_and_its_character_are_named(tmp_path, line, character, fix):
    (tmp_path / "resume-conform.toml").write_text(f"format = 1\r\n{line}\r\n", encoding="utf-8")
    process = cli("check", cwd=tmp_path)
    refused(process, 2, "line 2", character, fix, "The line: a =")
    assert process.stderr.removesuffix("\n").isprintable()


@pytest.mark.parametrize("text", ["a = [", "a = " + "1" * 5000, "a = " + "x" * 5000], ids=range(3))
def test_the_message_stays_short(tmp_path, text):
    (tmp_path / "resume-conform.toml").write_text(text)
    process = cli("check", cwd=tmp_path)
    refused(process, 2, "is not valid TOML")
    assert len(process.stderr) < 400


DOCUMENT = """\
# plan = [ "
text = '''
[[schedule]]
plan = 1
'''
plan = [  # ]
  {step = "a = ]\\""},
  {step = "b"},
]
grid = [
  ["schedule"]
]
[[schedule]]
fault = { name = "kill" }
[[schedule]]  # [
name = \"""
fault = "x\"\"""
fault = { name = "stall", at = [
  { step = 1 },
] }
[[points.parked]]
verb = "start"
[[points.parked]]

verb = "answer"
["a/b@1.2"]
dotted . 'key' = 1
[empty]
"""


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        (("plan",), 6),
        (("plan", 0, "step"), 7),
        (("plan", 1, "step"), 8),
        (("plan", 1, "missing"), 8),
        (("plan", 2), 6),
        (("grid", 0, 0), 10),
        (("schedule",), 13),
        (("schedule", 1), 15),
        (("schedule", 0, "name"), 13),
        (("schedule", 1, "fault", "name"), 18),
        (("schedule", 1, "fault", "at", 0, "step"), 19),
        (("points", "parked", 1, "verb"), 25),
        (("a/b@1.2", "dotted", "key"), 27),
        (("empty", "missing"), 28),
        (("missing",), 1),
    ],
)
def test_line_of(keys, line):
    assert line_of(DOCUMENT, *keys) == line
