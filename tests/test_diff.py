import json

import pytest

from resume_conform.conformance.runs.bisect import Probe, search
from resume_conform.scenarios import editions
from support import cli, edited, flat, measure, refused


def with_verdict(sample, path, verdict, **fields):
    def change(document):
        document["results"][0] |= {"verdict": verdict, "outcomes": []} | fields

    return edited(sample, path, change)


def diff(*arguments):
    process = cli("diff", *arguments, "--format=json")
    assert process.stdout, process.stderr
    counts = json.loads(process.stdout)["counts"]
    return process.returncode, {change: count for change, count in counts.items() if count}


def test_a_run_is_no_different_from_itself(sample):
    process = cli("diff", sample.folder, sample.folder / "results.json")
    assert (process.returncode, process.stdout.splitlines()[-1]) == (
        0,
        "No differences in 30 results.",
    )


@pytest.mark.parametrize(
    ("before", "after", "change", "status"),
    [
        ("pass", "fail", "regressed", 1),
        ("delegated", "fail", "regressed", 1),
        ("fail", "pass", "fixed", 0),
        ("vacuous", "pass", "fixed", 0),
        ("pass", "vacuous", "coverage-lost", 1),
        ("pass", "delegated", "coverage-lost", 1),
        ("fail", "unsupported", "coverage-lost", 1),
        ("fail", "error", "coverage-lost", 1),
        ("pass", "inconclusive", "coverage-lost", 1),
        ("unsupported", "fail", "added", 0),
        ("error", "fail", "unmeasured", 3),
        ("error", "error", "unmeasured", 3),
    ],
)
def test_each_change_of_verdict(sample, tmp_path, before, after, change, status):
    sides = [with_verdict(sample, tmp_path / name, v) for name, v in (("a", before), ("b", after))]
    assert diff(*sides) == (status, {change: 1})


@pytest.mark.parametrize("other", [{"kind": "lost"}, {"effects": {"s1": 9}}])
def test_failing_differently(sample, tmp_path, other):
    before = with_verdict(sample, tmp_path / "a", "fail", kind="duplicate")
    after = with_verdict(sample, tmp_path / "b", "fail", **{"kind": "duplicate"} | other)
    assert diff(before, after) == (0, {"failing-differently": 1})


@pytest.mark.parametrize(
    ("was_racy", "expected"), [(True, (0, {"racy": 1})), (False, (1, {"regressed": 1}))]
)
def test_a_race_excuses_a_change_only_if_it_was_there_before(sample, tmp_path, was_racy, expected):
    before = with_verdict(sample, tmp_path / "a", "pass", racy=was_racy)
    assert diff(before, with_verdict(sample, tmp_path / "b", "fail", racy=True)) == expected


@pytest.mark.parametrize(
    ("old", "new", "kind", "status", "words"),
    [
        ((1, "2.0"), (2, "2.0"), "lost", 0, "1 corrected"),
        ((1, "2.0"), (1, "2.0"), "lost", 0, "1 corrected"),  # As `rescore` writes it.
        ((1, "2.0"), (2, "3.0"), "lost", 0, "1 corrected"),
        ((1, "2.0"), (2, "2.0"), "duplicate", 1, "1 regressed"),
        ((2, "2.0"), (2, "2.0"), "lost", 1, "1 regressed"),
        ((1, "2.0"), (1, "3.0"), "lost", 1, "1 regressed"),
        ((1, "1.0"), (2, "2.0"), "lost", 1, "1 regressed"),  # The pass on 1.0 was right.
        ((1, "2.0"), (2, "2.0"), None, 0, "No differences"),
    ],
)
def test_only_our_own_correction_is_excused(sample, tmp_path, old, new, kind, status, words):
    def side(name, edition, release, kind):
        def change(document):
            document["edition"] = edition
            document["results"][0] |= {"verdict": "fail" if kind else "pass", "kind": kind}
            for row in document["targets"] + document["results"]:
                row["version"] = release

        return str(edited(sample, tmp_path / name, change))

    ours = editions.Correction("*/PC", ">=2", "pass", "fail: lost", "We erred.")
    later = [editions.Edition(corrected=(ours,))]
    ran = cli("diff", side("a", *old, None), side("b", *new, kind), editions=later)
    assert ran.returncode == status
    assert words in ran.stdout.splitlines()[-1]
    assert ("We erred." in ran.stdout) == ("corrected" in words)


@pytest.mark.parametrize("name", ["terminal", "markdown", "html"])
def test_a_scenario_that_was_defined_differently_is_named(sample, tmp_path, name):
    def side(text):
        scenarios = [
            {"name": "double-resume", "schedule": text},
            {"name": "store-sweep", "description": text},
        ]
        return edited(sample, tmp_path / text, lambda d: d.update(scenarios=scenarios))

    said = cli("diff", side("a"), side("b"), f"--format={name}").stdout
    remark = said.partition("Defined differently")[2].partition(".")[0]
    assert ("double-resume" in remark, "store-sweep" in remark) == (True, False)
    assert "Defined differently" not in cli("diff", side("a"), side("a")).stdout


def test_cases_line_up_by_name_and_not_by_count_or_order(sample, tmp_path):
    def swap(document):
        rows = document["results"]
        good, bad = rows[0], next(row for row in rows if row["verdict"] == "fail")
        good["variant"], bad["variant"] = bad["variant"], good["variant"]
        rows[1]["scenario"] = "a-new-one"
        rows.reverse()

    swapped = edited(sample, tmp_path / "b", swap)
    assert diff(sample.folder, swapped) == (
        1,
        {"regressed": 1, "fixed": 1, "added": 1, "removed": 1},
    )
    assert diff(sample.folder, swapped, "--scenario=double*") == (0, {})
    text = flat(cli("diff", sample.folder, swapped).stdout)
    assert (
        "Before PC pass; effects s1 x1, s2 x1, s3 x1 After PC fail (recomputed); effects s1 x2"
        in text
    )


def test_two_frameworks_compare_as_a_migration(sample, plugins, tmp_path):
    options = ("--framework=unruly", "--variant=rants", "--scenario=crash-after-write")
    other = measure(tmp_path, *options, env=plugins)
    process = cli("diff", sample.folder, other.folder, "--scenario=crash-after-write")
    assert process.returncode == 1
    assert "Moving from reference@2.0/correct/sqlite to unruly@1/rants/sqlite" in process.stdout
    assert diff(sample.folder, other.folder, "--variant=never*", "--scenario=*write") == (0, {})


def test_no_target_is_dropped_where_none_has_a_namesake(sample, tmp_path):
    def rename(field):
        def change(document):
            for row in document["targets"] + document["results"]:
                row[field] += "-2"
            document["results"][-1] |= {"verdict": "pass", "outcomes": []}

        return edited(sample, tmp_path / "b", change)

    assert diff(sample.folder, rename("backend")) == (0, {"fixed": 1})
    refused(cli("diff", sample.folder, rename("variant")), 2, "share no target")


def test_a_sweep_that_fails_at_other_points_fails_differently(sample, tmp_path):
    def one_more(document):
        document["results"][-1]["outcomes"][0]["points"].append("another.1")

    assert diff(sample.folder, edited(sample, tmp_path / "b", one_more)) == (
        0,
        {"failing-differently": 1},
    )


def test_pairwise(sample, tmp_path):
    def unsupported(document):
        for row in document["results"]:
            if (row["variant"], row["scenario"]) == ("prefix-replay", "double-resume"):
                row |= {"verdict": "unsupported", "outcomes": []}

    run = edited(sample, tmp_path / "run.json", unsupported)
    pairs = json.loads(cli("diff", "--pairwise", run, "--format=json").stdout)["pairs"]
    assert len(pairs) == 3
    assert pairs[0]["told_apart_by"] == ["crash-after-write", "crash-after-effect", "store-sweep"]
    assert (pairs[0]["only_before"], pairs[0]["only_after"]) == (["double-resume"], [])
    assert "Only A could run double-resume." in flat(cli("diff", "--pairwise", run).stdout)


def test_wrong_usage(sample, tmp_path):
    refused(cli("diff", sample.folder), 2, "Give two sides")
    refused(
        cli("diff", sample.folder, "langraph@1"), 2, "neither a run nor a target", "'langgraph'"
    )
    refused(cli("diff", sample.folder, "gone/results.json"), 2, "Cannot read")
    refused(cli("diff", "--pairwise", sample.folder, "--variant=correct"), 2, "two or more")
    renamed = edited(
        sample, tmp_path / "b", lambda d: d.update(results=[d["results"][0] | {"scenario": "x"}])
    )
    refused(cli("diff", sample.folder, renamed), 2, "no case in common")


def test_a_bisection_names_the_releases_that_it_could_not_test():
    class Fake(Probe):
        verdicts = property(lambda self: self.release >= "c")

    boundary = search("abcde", lambda r: Fake(r, problem="broken" if r == "c" else None))
    assert (boundary.last_before.release, boundary.untestable, boundary.first_after.release) == (
        "b",
        ["c"],
        "d",
    )
