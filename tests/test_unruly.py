"""What is not proved is not passed, and a bad worker costs one trial."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import COMMAND, cli, flat, measure, wait_until_gone

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")


@pytest.fixture
def run(plugins, tmp_path):
    def run(variant, *scenarios, status=3, options=(), env=None):
        filters = [f"--variant={variant}", *(f"--scenario={name}" for name in scenarios)]
        out = tmp_path / "run"
        return measure(
            out, "--framework=unruly", *filters, *options, status=status, env=plugins | (env or {})
        )

    return run


def said(run):
    return {(row["verdict"], row["summary"]) for row in run.where()}


def logs(run):
    return "".join(path.read_text() for path in run.folder.glob("evidence/*/process-*.log"))


@pytest.mark.parametrize(
    ("variant", "why"),
    [
        ("fires-nothing", "s1, s2 and s3 fired no effect"),
        ("fires-twice", "s1 fired twice"),
        ("reads-nothing", "the store shows no finished step"),
    ],
)
def test_a_failed_control_is_an_error_and_charges_nothing_to_resume(run, variant, why):
    measured = run(variant, "crash-after-write", "invalid-state", "recover-twice")
    assert said(measured) == {("error", f"the control, with no fault, went wrong: {why}")}
    assert "the control" in cli("explain", measured.folder, "invalid-state").stdout


def test_a_barrier_that_is_never_reached_is_inconclusive(run):
    measured = run("skips-the-barrier", "router-raises")
    assert said(measured) == {
        ("inconclusive", "the fault (raise at router router) was never placed")
    }
    assert measured.where()[0]["retries"] == 3
    assert "3 trials showed nothing, as when a fault misses, and ran again" in measured.output


def test_no_kill_is_called_after_a_write_that_the_store_does_not_show(run):
    assert said(run("loses-the-write", "crash-after-write")) == {
        ("inconclusive", "the framework's write of s1 never arrived")
    }


def test_an_answer_that_is_refused_must_do_nothing_at_all(run):
    measured = run("refires-when-refusing", "concurrent-resume", "wrong-answer", status=0)
    assert [row["kind"] for row in measured.where(property="CO")] == ["duplicate"] * 2


def test_a_racer_that_waits_for_the_holder_passes(run):
    measured = run("waits-for-the-holder", "concurrent-resume", status=0)
    assert measured.where()[0]["verdict"] == "pass"
    assert "the other call waited" in flat(
        cli("explain", measured.folder, "CO", env={"COLUMNS": "100"}).stdout.replace("|", "")
    )


@pytest.mark.parametrize(
    ("variant", "verdict", "summary", "options"),
    [
        ("hangs", "inconclusive", "waited 3 s for the recover call to return", ["--timeout=3"]),
        ("crashes", "error", "Process 2 died of signal 9, not by our doing.", []),
        ("babbles", "error", "Process 2 printed over 32 MiB.", []),
    ],
)
def test_a_bad_worker_costs_one_trial(run, variant, verdict, summary, options):
    measured = run(variant, "crash-after-write", "double-resume", options=options)
    assert {(r["verdict"], r["summary"]) for r in measured.where(scenario="crash-after-write")} == {
        (verdict, summary)
    }
    assert measured.result(variant, "double-resume", "CO")["verdict"] == "pass"
    assert measured.document["complete"]
    assert len(logs(measured)) <= 256 * 1024


def test_a_bug_in_the_adapter_is_neither_an_accusation_nor_a_refusal(run):
    ((verdict, summary),) = said(run("slips", "crash-after-write", "double-resume"))
    assert verdict == "error"
    assert summary.startswith("The adapter failed: AttributeError")


def test_only_a_lock_that_the_crash_left_is_blamed(run):
    (row,) = run("stuck-beside-a-block", "crash-after-write", status=0).where(verdict="fail")
    assert (row["kind"], row["cause"]) == ("stuck", "cannot-resume")


def test_a_store_that_cannot_be_put_back_is_not_accused_of_diverging(run):
    ((verdict, summary),) = said(run("stores-elsewhere", "recover-twice"))
    assert (verdict, "could not be put back" in summary) == ("inconclusive", True)


def test_a_worker_sees_no_key_and_none_of_the_controllers_packages(run):
    measured = run("spies", "crash-after-write", status=0, env={"OPENAI_API_KEY": "sk-secret"})
    seen = json.loads(logs(measured))
    assert "sk-secret" not in json.dumps(seen)
    assert not seen["leaked"]
    assert Path(seen["environ"]["HOME"]).parent == Path(seen["cwd"])
    assert Path(seen["environ"]["TMPDIR"]).parent == Path(seen["cwd"])
    assert not Path(seen["cwd"]).exists()


@pytest.mark.parametrize("options", [[], ["--cold"]])
def test_a_worker_reaches_loopback_and_no_further(run, options):
    measured = run("phones-home", "crash-after-write", status=0, options=options)
    assert logs(measured).split() == ["PermissionError"] * 3


def test_the_sweep_sees_every_way_to_change_a_file(run):
    (row,) = run("writes-by-hand", "store-sweep", status=0).where(property="CV")
    assert {p for p in row["outcomes"][0]["points"] if "journal" not in p} == {
        *("mkdir-folder.1", "create-raw.1", "write-raw.1", "write-raw.2"),
        *("create-txt.1", "write-txt.1", "truncate-txt.1", "write-txt.2"),
        *("rename-json.1", "remove-json.1"),
    }


def test_a_deep_temporary_folder_does_no_harm(run, tmp_path):
    deep = tmp_path / ("x" * 120)
    deep.mkdir()
    measured = run("wellbehaved", "crash-after-write", status=0, env={"TMPDIR": str(deep)})
    assert {row["verdict"] for row in measured.where()} == {"pass"}


@linux_only
@pytest.mark.parametrize("options", [[], ["--cold"]])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_survives_the_controller(plugins, tmp_path, ending, options):
    os.mkfifo(fifo := tmp_path / "news")
    # With one job, the first case is over by the time that the second hangs.
    cases = ["--variant=wellbehaved", "--variant=hangs", "--scenario=crash-after-write", "--jobs=1"]
    with subprocess.Popen(
        [*COMMAND, "run", "--framework=unruly", *cases, *options, f"--out={tmp_path / 'run'}"],
        env=os.environ | plugins | {"UNRULY_FIFO": str(fifo)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as controller:
        hanging = json.loads(fifo.read_text())
        controller.send_signal(ending)
        output, errors = controller.communicate()
    wait_until_gone(hanging["pids"])
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    assert results["complete"] is False
    assert not Path(hanging["cwd"]).exists()
    if ending != signal.SIGKILL:
        assert (controller.returncode, "Traceback" in errors) == (130, False)
        assert [(r["variant"], r["verdict"]) for r in results["results"]] == [
            ("wellbehaved", "pass")
        ] * 3
        assert output.splitlines()[-1].startswith("Interrupted")
