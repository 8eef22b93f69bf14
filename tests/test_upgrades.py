"""`diff` and the gate carry runs from one release to another."""

import json
import sys
import tomllib

import pytest

from support import cli, flat, measure, refused

OLD, NEW = "reference@1.0", "reference@2.0"
QUICK = "--scenario=double-resume"


def diff(*arguments, cwd):
    process = cli("diff", *arguments, cwd=cwd)
    assert "Traceback" not in process.stderr, process.stderr
    return process


def test_an_upgrade_that_harms_runs_is_a_regression_though_each_release_passes(tmp_path):
    process = diff(OLD, NEW, "--variant=forgets-on-upgrade", QUICK, cwd=tmp_path)
    lines = process.stdout.splitlines()
    assert (process.returncode, lines[0], lines[-1]) == (
        1,
        "Upgrading reference from 1.0 to 2.0 is not safe: runs that are parked now fire a "
        "finished step again, and 1 case got worse.",
        "Cases: 1 regressed, 1 unchanged.",
    )
    assert "Regressed (1) reference@1.0..2.0/forgets-on-upgrade/sqlite/upgrade" in flat(
        process.stdout
    )
    assert "A rollback is not safe" in process.stdout


def test_only_what_the_change_of_release_causes_is_laid_to_it(tmp_path):
    variants = ("--variant=correct", "--variant=prefix-replay", "--variant=forgets-on-upgrade")
    process = diff(OLD, NEW, *variants, "--scenario=upgrade", "--format=json", cwd=tmp_path)
    document = json.loads(process.stdout)
    assert [
        (p["upgrade"]["safe"], p["upgrade"]["points"]["parked"]) for p in document["pairs"]
    ] == [
        (True, "finished"),
        (True, "fails-anyway"),
        (False, "repeated"),
    ]
    assert [pair["rollback"]["safe"] for pair in document["pairs"]] == [True, True, False]
    assert (process.returncode, document["counts"]["regressed"]) == (1, 2)
    regressed = document["pairs"][2]["differences"][0]
    assert (regressed["before"]["verdict"], regressed["after"]["verdict"]) == ("pass", "fail")


def test_an_unsafe_rollback_is_said_and_fails_nothing(tmp_path):
    process = diff(OLD, NEW, "--variant=one-way-upgrade", QUICK, cwd=tmp_path)
    assert process.returncode == 0
    assert "is safe as far as it was tested: runs that are parked now finish" in process.stdout
    assert "A rollback is not safe: runs that have parked since the upgrade are stranded" in flat(
        process.stdout
    )
    backwards = diff(NEW, OLD, "--variant=one-way-upgrade", QUICK, cwd=tmp_path)
    assert backwards.returncode == 1
    assert backwards.stdout.startswith("Moving reference from 2.0 to 1.0 is not safe")


def test_one_stored_side_is_crossed_and_two_are_said_not_to_be(tmp_path):
    old, new = (
        measure(
            tmp_path / name[-3:], f"--framework={name}", "--variant=forgets-on-upgrade", QUICK
        ).folder
        for name in (OLD, NEW)
    )
    assert diff(old, NEW, cwd=tmp_path).returncode == 1
    assert diff(OLD, new, cwd=tmp_path).returncode == 1
    stored = diff(old, new, cwd=tmp_path)
    assert stored.returncode == 0
    assert "is not known to be safe: runs that are parked now were not tested" in stored.stdout
    assert "were not tested: both sides are stored runs" in flat(stored.stdout)


@pytest.mark.parametrize("name", ["terminal", "markdown", "html"])
def test_a_diff_leads_with_its_answer_and_lists_the_failures_that_remain(sample, name):
    said = flat(cli("diff", sample.folder, sample.folder, f"--format={name}").stdout)
    failing = {(row["variant"], row["scenario"]) for row in sample.where(verdict="fail")}
    assert said.index("No case got worse") < said.index(f"Failures that remain ({len(failing)})")


def test_crossing_needs_two_releases(tmp_path):
    options = ("--variant=correct", "--scenario=upgrade")
    refused(diff(NEW, NEW, *options, cwd=tmp_path), 2, "need two releases")


def baseline_of(variant, folder, release=OLD):
    path = folder / "baseline.toml"
    run = measure(folder / "accepted", f"--framework={release}", f"--variant={variant}", QUICK)
    assert cli("baseline", run.folder, "--out", path).returncode == 0
    return path


def gate(variant, path, *options, status, release=NEW):
    target = (f"--framework={release}", f"--variant={variant}", QUICK)
    return measure(path.parent / "gated", *target, "--baseline", path, *options, status=status)


def test_a_gate_on_another_release_upgrades_from_the_baselines(tmp_path):
    variant = "forgets-on-upgrade"
    path = baseline_of(variant, tmp_path)
    assert tomllib.loads(path.read_text())["made_on"] == [f"{OLD}/{variant}/sqlite"]
    assert not gate(variant, path, status=0, release=OLD).where(scenario="upgrade")
    run = gate(variant, path, status=1)
    assert run.result(variant, "upgrade", "EO")["previous_release"] == "1.0"
    assert cli("report", run.folder, "--baseline", path).returncode == 1
    assert cli("rescore", run.folder, "--baseline", path).returncode == 1
    replayed = cli("replay", run.folder, "upgrade", cwd=tmp_path)
    assert replayed.stdout.endswith("Reproduced.\n"), replayed.stdout + replayed.stderr

    # Accepting this upgrade moves the baseline on, and excuses no later one.
    cli("baseline", run.folder, "--out", path)
    written = tomllib.loads(path.read_text())
    assert written["made_on"] == [f"{NEW}/{variant}/sqlite"]
    assert list(written[f"reference/{variant}/sqlite"]) == ["double-resume/CO"]
    assert cli("report", run.folder, "--baseline", path).returncode == 0
    gate(variant, path, status=1, release=OLD)


@pytest.mark.parametrize("variant", ["prefix-replay", "one-way-upgrade"])
def test_a_gate_stays_green_where_the_upgrade_does_no_harm(tmp_path, variant):
    path = baseline_of(variant, tmp_path)
    run = gate(variant, path, "--scenario=rollback", "--strict", status=0)
    assert run.where(verdict="fail")
    assert "Across the two releases, and not gated" in run.output


def test_a_gate_that_cannot_try_the_upgrade_says_so(tmp_path):
    variant = "forgets-on-upgrade"
    path = baseline_of(variant, tmp_path)
    stored = measure(tmp_path / "new", f"--framework={NEW}", f"--variant={variant}", QUICK)
    report = cli("report", stored.folder, "--baseline", path)
    assert report.returncode == 0
    assert "The upgrade was not tested (reference from 1.0 to 2.0)" in flat(report.stdout)
    lines = path.read_text().splitlines()
    path.write_text("\n".join(line for line in lines if not line.startswith("made_on")))
    assert "not tested: the baseline does not say" in flat(gate(variant, path, status=0).output)


def test_a_release_that_cannot_be_installed_is_not_tested_and_can_be_left_behind(tmp_path):
    path = tmp_path / "baseline.toml"
    path.write_text(
        'format = 1\nmade_on = ["langgraph@1.2.999.dev1/graph/sqlite"]\n'
        '["langgraph/graph/sqlite"]\n"double-resume/CO" = "pass"\n'
    )
    run = gate("graph", path, "--python", sys.executable, status=0, release="langgraph")
    assert "the upgrade from 1.2.999.dev1 was not tested" in flat(run.output)
    assert cli("baseline", run.folder, "--out", path).returncode == 0
    assert "999" not in path.read_text()


@pytest.mark.parametrize(
    "value", ['"1.0"', '["reference/correct/sqlite"]', '["a@1..x/b/c"]', "[1]"]
)
def test_a_baseline_with_a_wrong_release_is_refused(sample, tmp_path, value):
    (path := tmp_path / "baseline.toml").write_text(f"format = 1\nmade_on = {value}\n")
    refused(cli("report", sample.folder, "--baseline", path), 2, "line 2", "made_on is a list")
