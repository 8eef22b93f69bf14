"""Anyone's adapter: by path, under `smoke`, and on a checkout. Burr's is the example."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import cli, flat, measure, options_for, refused

EXAMPLE = Path(__file__).parents[1] / "examples/burr_adapter"

BURR = """
scenario           persister
crash-after-write  pass
crash-after-effect delegated,pass
crash-while-parked pass
fork               pass
double-resume      pass
concurrent-resume  duplicate
crash-after-answer pass,pass,lost
stale-answer       pass
parallel-crash     -
"""


@pytest.fixture
def adapter(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my adapters/burr_adapter")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def smoke(adapter):
    process = cli("smoke", "--adapter", adapter, cwd=adapter.parent)
    assert "Traceback" not in process.stderr
    return process.returncode, flat(process.stdout)


def test_the_example_is_wired_correctly(adapter):
    status, said = smoke(adapter)
    assert (status, "look" in said) == (0, False)
    assert "ok fork" in said
    assert "skipped parallel steps" in said


def test_the_examples_verdicts(tmp_path):
    run = measure(tmp_path, "--adapter", EXAMPLE, *options_for(BURR))
    run.assert_table(BURR)
    assert [target["framework"] for target in run.document["targets"]] == ["burr"]


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("__init__.py", '"persister"', '"My Way"', "only lower-case"),
        ("__init__.py", "driver:BurrDriver", "driver:Driver", "could not be imported"),
        ("driver.py", 'trail=saved["state"]["trail"]', "trail=[]", "shows no finished step"),
        ("driver.py", "def fork(", "def frok(", "has no fork()"),
    ],
)
def test_smoke_names_a_slip(adapter, file, old, new, words):
    edit(adapter / file, old, new)
    status, said = smoke(adapter)
    assert status == 1
    assert words in said


def test_smoke_doubts_a_recovery_that_does_nothing(adapter):
    edit(adapter / "driver.py", "return self.run()\n", 'return Outcome("refused")\n')
    assert "look start, inspect and recover" in smoke(adapter)[1]


def test_an_adapter_that_does_not_load_is_named(adapter, tmp_path):
    (tmp_path / "json.py").touch()
    (tmp_path / "empty.py").touch()
    edit(adapter / "__init__.py", "ADAPTER =", "import burr\nADAPTER =")
    for path, words in [
        (tmp_path / "absent", "neither a .py file"),
        (tmp_path / "json.py", "another module is called json"),
        (tmp_path / "empty.py", "no attribute 'ADAPTER'"),
        (adapter, "must load without its framework"),
    ]:
        refused(cli("run", "--adapter", path, cwd=tmp_path), 2, words)
    refused(cli("smoke", cwd=tmp_path), 2, "--adapter PATH")


def test_an_unreleased_checkout_is_what_gets_tested(tmp_path):
    checkout, venv = tmp_path / "checkout", tmp_path / "venv"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    install = ["pip", "install", "--python", venv, "--link-mode=copy", "--target", checkout]
    subprocess.run([*uv, *install, "apache-burr==0.43.0"], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "editable.pth").write_text(str(checkout))
    edit(*checkout.glob("apache_burr-*/METADATA"), "Version: 0.43.0", "Version: 0.1.dev1+gabc")
    edit(checkout / "burr/core/persistence.py", "sequence_id DESC", "sequence_id ASC")
    options = ("--adapter", EXAMPLE, "--python", venv, "--scenario=crash-while-parked")
    run = measure(tmp_path / "run", *options, "--scenario=double-resume")
    assert {row["version"] for row in run.where()} == {"0.1.dev1+gabc"}
    assert run.result("persister", "double-resume", "CO")["verdict"] == "fail"
