"""The GitHub Action: linted, and its scripts run as the runner would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SCRIPTS = {step["id"]: step for step in ACTION["runs"]["steps"] if "run" in step}
SMALL = {
    "frameworks": "reference",
    "variants": "correct\nprefix-*",
    "scenarios": "crash-after-write",
}


def test_actionlint_accepts_the_workflows_and_the_actions_steps(actionlint, tmp_path):
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    (tmp_path / "resume-conform").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / "resume-conform")
    shutil.copy(ROOT / "examples/ci/resume-conform.yml", workflows)
    shutil.copy(ROOT / "action.yml", tmp_path)
    shutil.copy(ROOT / ".github/workflows/latest.yml", workflows)
    # actionlint reads the steps of workflows only, so present the action's as those of one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (workflows / "action.yml").write_text(yaml.safe_dump(as_workflow))
    linted = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_no_expression_is_pasted_into_a_script():
    assert list(SCRIPTS) == ["install", "run", "summary"]
    assert not [step for step in SCRIPTS.values() if "${{" in step["run"]]


def run_step(name, inputs, temp, cwd):
    values = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | inputs
    context = {f"inputs.{name}": value for name, value in values.items()}
    context |= {
        "toJSON(inputs)": json.dumps(values),
        "steps.python.outputs.python-path": sys.executable,
    }
    env = {
        variable: context[re.fullmatch(r"\$\{\{ (.*) \}\}", expression)[1]]
        for variable, expression in SCRIPTS[name]["env"].items()
    }
    env |= {
        "RUNNER_TEMP": temp,
        "RUNNER_OS": "Linux",
        "RUNNER_ARCH": "X64",
        "GITHUB_ACTION_PATH": ROOT,
    }
    env |= {"GITHUB_OUTPUT": cwd / "output", "GITHUB_STEP_SUMMARY": cwd / "summary"}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", SCRIPTS[name]["run"]]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, check=False).returncode


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    temp = tmp_path_factory.mktemp("runner")
    assert run_step("install", {}, temp, temp) == 0
    assert (temp / "output").read_text().startswith("key=resume-conform-Linux-X64-")
    return temp


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inputs", "status", "words"),
    [
        ({}, 0, "2 violations in 6 results."),
        ({"strict": "true"}, 1, "--strict fails"),
        ({"baseline": "my baseline.toml"}, 1, "Departures from the baseline"),
        ({"frameworks": "$(touch${IFS}pwned)"}, 2, "No framework matches"),
        ({"deep": "yes"}, 2, "takes true or false"),
    ],
)
def test_the_summary_is_written_however_the_run_ends(installed, tmp_path, inputs, status, words):
    (tmp_path / "my baseline.toml").write_text("format = 1\n")
    (tmp_path / "prefix-not-a-variant").touch()  # A glob must reach the tool unexpanded.
    assert run_step("run", SMALL | inputs, installed, tmp_path) == status
    assert run_step("summary", SMALL | inputs, installed, tmp_path) == 0
    assert words in (tmp_path / "summary").read_text()
    assert not (tmp_path / "pwned").exists()
