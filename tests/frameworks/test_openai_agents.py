"""What the OpenAI Agents SDK adapter measures on its default release."""

import pytest

from support import measure

pytestmark = pytest.mark.slow

TABLE = """
scenario            run                 streamed
crash-twice         -                   pass
branch-crash        -                   pass
fork-same-address   pass                pass
invalid-state       invalid-stored      invalid-stored
concurrent-resume   delegated           delegated
nested-pause        pass                pass
crash-after-answer  pass,pass,delegated pass
two-pauses-one-step pass                pass
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    filters = [f"--scenario={line.split()[0]}" for line in TABLE.strip().splitlines()[1:]]
    out = tmp_path_factory.mktemp("openai-agents") / "run"
    return measure(out, "--framework", "openai-agents", *filters)


def test_verdicts(run):
    run.assert_table(TABLE)


@pytest.mark.parametrize("variant", ["run", "streamed"])
@pytest.mark.parametrize(
    ("scenario", "counts"),
    [
        ("nested-pause", "1/1/1/1"),
        ("crash-after-answer", "1/1"),
        ("two-pauses-one-step", "1/1"),
        # Each copy of a paused state acts on its own answer.
        ("concurrent-resume", "1/2"),
        ("fork-same-address", "1/2"),
    ],
)
def test_effect_counts(run, variant, scenario, counts):
    assert run.counts(variant, scenario) == counts


@pytest.mark.parametrize("scenario", ["crash-twice", "branch-crash"])
def test_a_run_saved_after_each_turn_repeats_nothing(run, scenario):
    assert run.counts("streamed", scenario) == "1/1/1"
