"""Failures that need no fault, and verdicts that depend on a clock."""

import pytest

from support import cli, flat, measure, play, refused


@pytest.fixture
def run(plugins, tmp_path):
    def run(variant, *options, status=0):
        target = ("--framework=unruly", f"--variant={variant}")
        return measure(tmp_path / "run", *target, *options, status=status, env=plugins)

    return run


def test_a_defect_that_strikes_by_chance_gets_a_rate_and_spoils_no_other_verdict(run):
    measured = run("stumbles", "--scenario=no-fault", "--scenario=double-resume", "--repeat=8")
    counted, other = (measured.where(scenario=name)[0] for name in ("no-fault", "double-resume"))
    assert (counted["cause"], counted["trials"], counted["racy"]) == ("fails-unprovoked", 100, True)
    assert 0 < counted["violations"] < 100
    assert f"no-fault {counted['violations']} of 100" in flat(measured.output)
    assert (other["verdict"], other["trials"], len(other["outcomes"])) == ("pass", 8, 1)


def test_a_failed_control_is_the_frameworks_only_if_its_defect_is_declared(run):
    declared = run("falls", "--scenario=crash-while-parked")
    assert [row["kind"] or row["verdict"] for row in declared.where()] == [
        "vacuous",
        "vacuous",
        "stuck",
    ]
    assert "the control" in cli("explain", declared.folder, "crash-while-parked").stdout
    unknown = run("falls-otherwise", "--scenario=crash-while-parked", status=3)
    assert {row["verdict"] for row in unknown.where()} == {"error"}


def test_a_trial_that_outlasts_the_frameworks_clock_is_inconclusive(run):
    (row,) = run("ages", "--scenario=double-resume", status=3).where()
    assert (row["verdict"], "outlasted" in row["summary"]) == ("inconclusive", True)


@pytest.mark.parametrize(("variant", "cell"), [("expires", "stuck"), ("wellbehaved", "pass")])
def test_a_late_answer_goes_to_the_process_that_holds_the_run(plugins, tmp_path, variant, cell):
    plan = [{"step": "a"}, {"approval": "b", "asks": ["ok"]}]
    answer = {"verb": "answer", "pause": "ok", "value": "yes", "after_seconds": 1}
    how = {"framework": "unruly", "env": plugins}
    assert play(tmp_path, variant, "LIVE", plan, {"verb": "start"}, answer, **how)[0] == [cell]


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("long-pause", "after_seconds = 65", "after_seconds = 601", "0 to 600 seconds"),
        ("crash-twice", "format = 1", "counts_defects = true", "so place none"),
        ("upgrade", 'verb = "start"\n', 'verb = "start"\nafter_seconds = -1\n', "0 to 600"),
    ],
)
def test_a_wrong_wait_or_count_is_refused(tmp_path, name, old, new, words):
    (path := tmp_path / "mine.toml").write_text(cli("scenario", name).stdout.replace(old, new))
    refused(cli("run", "--framework=reference", "--scenario-file", path), 2, words)
