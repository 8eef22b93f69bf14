"""The worker protocol, as spoken by a worker that shares no code with ours."""

import re
from pathlib import Path
from typing import get_args

import pytest

from resume_conform.conformance.frameworks.messages import Message
from support import cli, flat, measure, options_for, refused

ROOT = Path(__file__).parents[1]
ADAPTER = ("--adapter", ROOT / "tests/plugins/by_protocol.py")

VERDICTS = """
scenario           careful        forgetful
crash-after-write  pass           recomputed,duplicate,pass
crash-after-effect delegated,pass duplicate,pass
recover-twice      pass           pass
"""


def test_a_worker_that_is_any_command_gets_verdicts(tmp_path):
    measure(tmp_path, *ADAPTER, *options_for(VERDICTS)).assert_table(VERDICTS)


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"WORKER_PROTOCOL": "2"}, "The worker speaks protocol 2, and this release 1."),
        ({"WORKER_BACKEND": "no-trail"}, "'done' needs the final trail"),
        ({"WORKER_PROGRAM": "no-such-program"}, "could not be started as no-such-program"),
    ],
)
def test_a_worker_that_cannot_be_used_is_an_error(tmp_path, env, words):
    run = measure(tmp_path, *ADAPTER, "--scenario=crash-after-write", env=env, status=3)
    assert words in flat(run.output)


def test_a_remedy_needs_our_own_worker(tmp_path):
    refused(cli("run", *ADAPTER, "--remedy=guard", cwd=tmp_path), 2, "guard fits none")


def test_the_page_names_every_message_and_field_that_a_worker_may_send():
    named = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/protocol.md").read_text()))
    for message in get_args(Message):
        assert {*message.model_fields, *get_args(message.__annotations__["type"])} <= named
