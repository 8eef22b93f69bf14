"""What the DBOS adapter measures on a real release."""

import pytest

from support import cli, flat, measure, play

pytestmark = pytest.mark.slow

FUNCTIONS = """
scenario           send
crash-twice        pass
crash-after-effect delegated,pass
fork               pass
concurrent-resume  pass
step-raises        pass
stale-answer       unauthorised
"""

REMEDIES = """
scenario     send-once async-topics
stale-answer pass      pass
"""


def run_table(folder, table):
    header, *rows = (line.split() for line in table.strip().splitlines())
    variants = [f"--variant={variant}" for variant in header[1:]]
    scenarios = [f"--scenario={row[0]}" for row in rows]
    return measure(folder / "run", "--framework", "dbos", *variants, *scenarios)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return run_table(tmp_path_factory.mktemp("dbos"), FUNCTIONS)


def test_verdicts(functions):
    functions.assert_table(FUNCTIONS)


@pytest.mark.parametrize(
    ("scenario", "counts"),
    [
        ("crash-twice", "1/1/1"),
        ("crash-after-effect", "1/2/1"),
        ("fork", "1/2"),
        ("concurrent-resume", "1/1"),
        ("step-raises", "1/1/1"),
        ("stale-answer", "1/1/1"),
    ],
)
def test_effect_counts(functions, scenario, counts):
    assert functions.counts("send", scenario) == counts


def test_a_repeat_that_passes_the_next_gate_is_documented(functions):
    assert functions.result("send", "stale-answer", "CO")["promise"]["status"] == "documented"


def test_an_idempotency_key_or_a_topic_keeps_a_repeat_from_the_next_gate(tmp_path):
    run_table(tmp_path, REMEDIES).assert_table(REMEDIES)


@pytest.mark.parametrize("variant", ["send", "async-topics"])
def test_a_step_that_raises_in_a_child_workflow_is_tried_again(tmp_path, variant):
    plan = [{"step": "a"}, {"nested": "child", "plan": [{"step": "b"}]}, {"step": "c"}]
    start = {"verb": "start", "fault": {"action": "raise", "place": "before-effect", "name": "b"}}
    cells, _ = play(
        tmp_path, variant, "PC EO LIVE", plan, start, {"verb": "recover"}, framework="dbos"
    )
    assert cells == ["pass"] * 3


DEFAULTS = """
scenario          defaults  send
concurrent-resume duplicate pass
long-pause        stuck     pass
"""


def test_on_its_defaults_a_second_process_fires_again_and_a_pause_expires(tmp_path):
    run = run_table(tmp_path, DEFAULTS)
    run.assert_table(DEFAULTS)
    assert run.result("defaults", "long-pause", "LIVE")["cause"] == "pause-expired"
    assert {row["promise"]["status"] for row in run.where(verdict="fail")} == {"documented"}


def test_on_its_defaults_an_upgrade_strands_parked_runs(tmp_path):
    options = ("--variant=defaults", "--variant=send", "--scenario=upgrade")
    process = cli("diff", "dbos@3.4.0", "dbos@3.9.0", *options, cwd=tmp_path)
    assert process.returncode == 1
    assert "runs that are parked now are stranded on defaults, and 1 case" in flat(process.stdout)
    assert "The framework's own cure: set application_version" in flat(process.stdout)
