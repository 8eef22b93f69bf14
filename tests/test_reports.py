"""Stored runs: reading them, refusing what is not one, and every format."""

import json
import shutil
import sqlite3
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import junitparser
import pytest

from resume_conform.conformance.results.records import Results
from support import cli, edited, measure, refused

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored/format-1"
SCHEMA = ROOT / "docs/results.schema.json"
FORMATS = ("terminal", "markdown", "html", "junit", "json", "badge")


@pytest.fixture(scope="module")
def ranting(plugins, tmp_path_factory):
    options = ("--framework=unruly", "--variant=rants", "--scenario=crash-after-write")
    return measure(tmp_path_factory.mktemp("rants"), *options, env=plugins)


def report(*arguments, status=0):
    process = cli("report", *arguments)
    assert process.returncode == status, process.stderr
    return process.stdout


def test_the_schema_is_current_and_fits_real_runs(sample):
    schema = json.loads(SCHEMA.read_text())
    assert schema == Results.schema_document(), "Run: nox -s schema"
    jsonschema.validate(sample.document, schema)
    jsonschema.validate(json.loads((STORED / "results.json").read_text()), schema)


def test_a_file_with_only_the_required_fields_renders(tmp_path):
    target = {"framework": "x", "version": "1", "variant": "v", "backend": "b"}
    row = {"scenario": "s", "property": "EO", "verdict": "fail", "kind": "duplicate", "trials": 1}
    row |= {"violations": 1, "effects": {"s1": 2}, "summary": "twice"}
    document = {"format": 1, "complete": True, "tool_version": "0.1.0"}
    path = tmp_path / "results.json"
    path.write_text(json.dumps(document | {"targets": [target], "results": [target | row]}))
    for name in FORMATS:
        assert ("1 violation" if name == "badge" else "twice") in report(path, f"--format={name}")


def test_rescore_needs_only_the_ledger_and_judges_it_afresh(sample, tmp_path):
    ledger = Path(shutil.copy(sample.folder / "ledger.sqlite", tmp_path))
    no_cache = {"RESUME_CONFORM_CACHE": "/proc/none"}
    assert (
        json.loads(cli("rescore", ledger, "--format=json", env=no_cache).stdout) == sample.document
    )
    with sqlite3.connect(ledger) as db:
        db.execute("DELETE FROM events WHERE type = 'Exited'")
    process = cli("rescore", ledger, "--format=json")
    assert process.returncode == 3
    rows = json.loads(process.stdout)["results"]
    assert {row["verdict"] for row in rows if "crash" in row["scenario"]} == {"inconclusive"}


def test_a_ledger_that_is_not_ours_is_refused(sample, tmp_path):
    (tmp_path / "text").write_text("x" * 2000)
    refused(cli("rescore", tmp_path / "text"), 2, "Cannot read the ledger")
    sqlite3.connect(tmp_path / "other").execute("CREATE TABLE t (x)")
    refused(cli("rescore", tmp_path / "other"), 2, "not a resume-conform ledger")
    newer = shutil.copy(sample.folder / "ledger.sqlite", tmp_path)
    sqlite3.connect(newer).execute("PRAGMA user_version = 2")
    refused(cli("rescore", newer), 2, "format 2", "Upgrade")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "may be truncated"),
        (lambda text: "", "not valid JSON"),
        (lambda text: '{"name": "a-package"}', "not a resume-conform results file"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: text.replace('"complete": true', '"complete": false'), "did not finish"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade resume-conform"),
        (lambda text: text.replace('"pass"', '"fine"', 1), "malformed at results.0.verdict"),
        (lambda text: text.replace('"property": "EO"', '"property": "PC"', 1), "has 2 results for"),
        (lambda text: text.replace('"correct"', '"other"', 1), "no such target"),
        (lambda text: text + " " * 2**26, "over the limit of 64 MiB"),
    ],
)
def test_a_bad_results_file_is_refused(sample, tmp_path, spoil, words):
    (path := tmp_path / "bad.json").write_text(spoil((sample.folder / "results.json").read_text()))
    process = cli("diff", path, path)
    refused(process, 2, words)
    assert not process.stdout
    refused(cli("report", path), 2, words)


@pytest.mark.parametrize("name", FORMATS)
def test_the_exit_status_is_the_same_in_every_format(sample, tmp_path, name):
    out = tmp_path / "new" / "report"
    assert not report(sample.folder, f"--format={name}", "--strict", "--out", out, status=1)
    assert [path.name for path in out.parent.iterdir()] == ["report"]
    broken = edited(sample, tmp_path / "b.json", lambda d: d["results"][0].update(verdict="error"))
    assert report(broken, f"--format={name}", status=3) != out.read_text()


def test_a_report_does_not_overwrite_its_run(sample):
    process = cli("report", sample.folder, "--out", sample.folder / "results.json")
    refused(process, 2, "would overwrite one of the inputs")


def test_junit_passes_only_what_passed(sample, tmp_path):
    def counts(*options):
        xml = junitparser.JUnitXml.fromstring(
            report(sample.folder, "--format=junit", *options).encode()
        )
        passed = sum(case.is_passed for suite in xml for case in suite)
        return xml.tests, passed, xml.failures, xml.skipped

    passes = len(sample.where(verdict="pass"))
    assert counts() == (30, passes, 8, 22 - passes)
    cli("baseline", sample.folder, "--out", tmp_path / "b.toml")
    assert counts("--baseline", tmp_path / "b.toml") == (30, passes, 0, 30 - passes)


def test_the_badge_is_green_only_when_that_is_earned(sample, tmp_path):
    def message(*verdicts):
        def keep(document):
            document["results"] = [r for r in document["results"] if r["verdict"] in verdicts]

        svg = report(edited(sample, tmp_path / "r.json", keep), "--format=badge")
        return ElementTree.fromstring(svg)[0].text

    assert message("pass", "fail") == "resume: reference 2.0: 8 violations"
    assert message("pass").endswith("no violations")
    assert message("pass", "vacuous").endswith("not shown")


def test_a_frameworks_text_stays_text(ranting, sample):
    spelled = r"<script>alert(1)</script> | [/x] [bold] `x` \x1b[31m \x00\x07 ]]> & done"
    colour = {"FORCE_COLOR": "1", "TERM": "xterm"}
    for arguments in (["report", ranting.folder], ["explain", ranting.folder, "LIVE"]):
        output = cli(*arguments, env=colour | {"COLUMNS": "300"}).stdout
        assert "\x1b[1m" in output
        assert "[/x] [bold]" in output
        assert not {"\x00", "\x07"} & set(output)
        assert "\x1b[31m " not in output
    junit = ElementTree.fromstring(report(ranting.folder, "--format=junit"))
    assert spelled in junit.find(".//failure").get("message")
    for markdown in (
        report(ranting.folder, "--format=markdown"),
        cli("diff", sample.folder, ranting.folder, "--format=markdown").stdout,
    ):
        assert r"&lt;script&gt;alert(1)&lt;/script&gt; \| \[/x\] \[bold\] \`x\` \\x1b" in markdown
        assert "<script" not in markdown
