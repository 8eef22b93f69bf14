"""Baselines and shards."""

import json
import tomllib

import pytest

from support import cli, edited, flat, measure, refused

TABLE = "reference/prefix-replay/sqlite"
ENTRY = '"crash-after-write/EO" = "fail: duplicate"'
SMALL = ("--framework=reference", "--variant=prefix-replay", "--scenario=crash-after-write")


@pytest.fixture
def baseline(sample, tmp_path):
    path = tmp_path / "baseline.toml"
    assert cli("baseline", sample.folder, "--out", path).returncode == 0
    return path


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def gate(run, baseline):
    process = cli("report", run, "--baseline", baseline)
    return process.returncode, flat(process.stdout)


def test_a_baseline_holds_on_another_release_and_for_part_of_its_cases(baseline, tmp_path):
    assert tomllib.loads(baseline.read_text())[TABLE]["crash-after-write/EO"] == "fail: duplicate"
    run = measure(tmp_path / "run", "--framework=reference@1.0", *SMALL[1:], "--baseline", baseline)
    assert run.output.splitlines()[-1] == "4 violations in 6 results: --baseline passes."
    assert "2.0 alone can fail alike" in flat(run.output)
    rewrite(baseline, ENTRY, "")
    measure(tmp_path / "run", *SMALL, "--baseline", baseline, status=1)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (ENTRY, '"crash-after-write/EO" = "pass"', "new failure: expected 'pass'"),
        (ENTRY, "", "which the baseline does not list"),
        (ENTRY, '"crash-after-write/EO" = "fail: lost"', "fails differently"),
        ('/CO" = "pass"', '/CO" = "fail"', "unexpected pass"),
        ('/PC" = "vacuous"', '/PC" = "pass"', "changed: expected 'pass', got 'vacuous'"),
        (ENTRY, f'{ENTRY}\n"crash-after-wirte/EO" = "pass"', "matches no known case"),
        (ENTRY, f'{ENTRY}\n"crash-after-write/FD" = "pass"', "matches no known case"),
        ("reference/correct/", "reference@latest/correct/", "matches no known case"),
        ("reference/correct/", "reference/corect/", "matches no known case"),
    ],
)
def test_each_departure_fails_the_gate(sample, baseline, old, new, words):
    rewrite(baseline, old, new)
    status, output = gate(sample.folder, baseline)
    assert status == 1
    assert words in output


def test_a_gate_that_checked_nothing_does_not_pass(sample, tmp_path):
    def only(verdict):
        rows = sample.where(verdict=verdict)
        return edited(sample, tmp_path / "run.json", lambda document: document.update(results=rows))

    assert cli("report", only("vacuous"), "--strict").returncode == 3
    (tmp_path / "empty.toml").write_text("format = 1")
    status, output = gate(only("pass"), tmp_path / "empty.toml")
    assert (status, "an entry for none of them" in output) == (3, True)


def test_part_of_a_sweep_is_not_taken_for_the_whole(sample, baseline, tmp_path):
    part = edited(sample, tmp_path / "run.json", lambda document: document.update(points=["x.1"]))
    refused(cli("baseline", part, "--out", baseline), 2, "without --point")
    refused(cli("diff", sample.folder, part), 2, "different --point filters")


def test_racy_allows_either_but_no_error(sample, baseline, tmp_path):
    rewrite(baseline, ENTRY, '"crash-after-write/EO" = "racy"')
    rewrite(baseline, '"crash-after-write/PC" = "pass"', '"crash-after-write/PC" = "racy"')
    assert gate(sample.folder, baseline)[0] == 0
    broken = edited(sample, tmp_path / "b.json", lambda d: d["results"][0].update(verdict="error"))
    assert gate(broken, baseline)[0] == 3
    refused(cli("baseline", broken, "--out", baseline), 2, "excuses no error")


def test_an_update_keeps_comments_racy_marks_and_other_entries(sample, baseline):
    rewrite(baseline, ENTRY, '# Reported upstream.\n"crash-after-write/EO" = "pass"  # Was fine.')
    rewrite(
        baseline, '"double-resume/CO" = "pass"', '"double-resume/CO" = "racy"\n"fork/FD" = "pass"'
    )
    expected = baseline.read_text().replace('"pass"  # Was', '"fail: duplicate"  # Was')
    assert "1 of 30 entries written" in cli("baseline", sample.folder, "--out", baseline).stdout
    assert baseline.read_text() == expected


def racing(sample, path, kind, **fields):
    """The sample with a first result that is racy, and fails in this way or passes."""
    row = {"verdict": "fail" if kind else "pass", "kind": kind, "outcomes": [], "racy": True}
    return edited(sample, path, lambda d: d["results"][0].update(row, **fields))


@pytest.mark.parametrize(
    ("seen", "declared", "entry", "accepted"),
    [
        ("lost", [], "racy: lost", {None, "lost"}),
        (None, ["torn"], "racy: torn", {None, "torn"}),
        ("lost", ["torn"], "racy: lost, torn", {None, "lost", "torn"}),
        (None, [], "racy: none", {None}),
    ],
)
def test_a_racy_entry_catches_a_new_kind_of_failure(
    sample, tmp_path, seen, declared, entry, accepted
):
    first, path = racing(sample, tmp_path / "a", seen, race_kinds=declared), tmp_path / "b.toml"
    cli("baseline", first, "--out", path)
    assert path.read_text().count(f'= "{entry}"') == 1
    for kind in (None, "lost", "torn"):
        later = racing(sample, tmp_path / "b", kind, race_kinds=declared)
        assert gate(later, path)[0] == (kind not in accepted)
    cli("baseline", later, "--out", path)
    assert gate(first, path)[0] == gate(later, path)[0] == 0


def test_a_bare_racy_entry_stands_for_the_kinds_that_the_race_is_known_for(
    sample, baseline, tmp_path
):
    rewrite(baseline, '"crash-after-write/PC" = "pass"', '"crash-after-write/PC" = "racy"')
    assert gate(racing(sample, tmp_path / "a", "lost", race_kinds=["lost"]), baseline)[0] == 0
    status, text = gate(racing(sample, tmp_path / "a", "torn", race_kinds=["lost"]), baseline)
    assert (status, "new kind of failure" in text) == (1, True)


def test_a_diff_does_not_lay_a_new_kind_of_failure_to_a_race(sample, tmp_path):
    before = racing(sample, tmp_path / "a", None, race_kinds=["lost"])
    for kind, status in (("lost", 0), ("torn", 1)):
        after = racing(sample, tmp_path / "b", kind, race_kinds=["lost"])
        assert cli("diff", before, after).returncode == status


def test_a_baseline_keeps_the_seed_and_tells_releases_apart(tmp_path):
    releases = ("--framework=reference@1.0", "--framework=reference@2.0", "--variant=correct")
    options = (*releases, "--scenario=random-kills")
    path = tmp_path / "b.toml"
    path.write_text('format = 1\n["reference/correct/sqlite"]\n"random-kills/PC" = "fail"\n')
    cli("baseline", measure(tmp_path / "run", *options, "--seed=77").folder, "--out", path)
    assert "reference@1.0/correct/sqlite" in tomllib.loads(path.read_text())
    assert "--seed 77" in measure(tmp_path / "run", *options, "--baseline", path).output


def test_a_byte_order_mark_and_crlf_change_nothing(sample, baseline):
    baseline.write_bytes(b"\xef\xbb\xbf" + baseline.read_bytes().replace(b"\n", b"\r\n"))
    assert gate(sample.folder, baseline)[0] == 0
    assert "0 of 30" in cli("baseline", sample.folder, "--out", baseline).stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f'format = 1\n\n["{TABLE}"]\n"fork/FD" = pass\n', "line 4"),
        (f'format = 1\n["{TABLE}"]\n"fork/FI" = "pass"\n"fork/FD" = "passs"\n', "line 4: 'passs'"),
        (f'format = 1\n["{TABLE}"]\n"fork/FD" = "error"\n', "line 3: 'error' cannot be expected"),
        (f'format = 1\n["{TABLE}"]\nfork.FD = "pass"\n', "line 3"),
        ("# New.\nformat = 2\n", "line 2: format 2"),
        ('[project]\nname = "x"\n', "begins with 'format = 1'"),
        ("format = 1\n#" + "x" * 2**22, "over the limit of 4 MiB"),
    ],
    ids=range(7),
)
def test_a_malformed_baseline_is_refused_and_left_alone(sample, tmp_path, text, words):
    (path := tmp_path / "b.toml").write_text(text)
    refused(cli("run", *SMALL, "--baseline", path, cwd=tmp_path), 2, words)
    refused(cli("baseline", sample.folder, "--out", path), 2, words)
    assert path.read_text() == text


WIDE = (
    *("--framework=reference", "--variant=correct", "--variant=prefix-replay"),
    *("--scenario=crash-after-write", "--scenario=double-resume"),
)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return [measure(tmp_path_factory.mktemp("shard"), *WIDE, f"--shard={i}/3") for i in (1, 2, 3)]


def test_merged_shards_are_the_whole_run_with_its_evidence(shards, sample, baseline, tmp_path):
    out = tmp_path / "merged"
    folders = [shard.folder for shard in reversed(shards)]
    assert cli("merge", *folders, "--out", out, "--baseline", baseline).returncode == 0
    merged = json.loads((out / "results.json").read_text())
    assert (merged["complete"], merged["shard"], len(merged["results"])) == (True, None, 8)
    assert sum(len(shard.where()) for shard in shards) == 8
    assert cli("diff", out, sample.folder).stdout.endswith("Cases: 8 added, 4 unchanged.\n")
    shown = cli("explain", out, "prefix-replay/crash-after-write").stdout
    assert "AGAIN effect s1" in shown
    assert f"Logs and stores: {out}" in shown
    assert json.loads(cli("rescore", out, "--format=json").stdout) == merged


def test_merge_refuses_shards_that_are_not_one_whole_run(shards, sample, tmp_path):
    one, two, three = (shard.folder for shard in shards)
    other = measure(tmp_path / "other", *WIDE, "--scenario=fork", "--shard=3/3").folder
    for given, words in (
        ([one, three], "Shard 2/3 is missing"),
        ([one, two, two, three], "2/3 was given more than once"),
        ([one, two, other], "shards of different runs"),
        ([one, two, sample.folder], "was not run with --shard"),
    ):
        refused(cli("merge", *given, "--out", tmp_path / "merged"), 2, words)
    refused(cli("merge", one, two, three, "--out", two), 2, "would overwrite one of the inputs")
    assert not (tmp_path / "merged").exists()
    refused(cli("report", one, two, "--strict"), 2, "shards of a run are missing")
