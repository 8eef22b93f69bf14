import pytest

from support import cli, flat, measure

pytestmark = pytest.mark.slow

APIS = """
scenario            graph               functional
crash-twice         pass                pass
invalid-state-mid   -                   -
parallel-crash      pass,duplicate,pass pass
nested-crash        pass,duplicate,pass pass
effect-before-pause pass                duplicate,pass
crash-after-answer  pass                pass,pass,lost
store-fails         lost,pass           pass
"""

ADDRESSES = """
scenario          graph graph-by-pause graph-restore-first graph-live functional functional-by-pause
double-resume     pass  duplicate      pass                pass       pass       duplicate
concurrent-resume pass  duplicate      duplicate           pass       duplicate  duplicate
"""


def measure_table(tmp_path_factory, table):
    header, *rows = (line.split() for line in table.strip().splitlines())
    filters = [f"--variant={name}" for name in header[1:]] + [f"--scenario={r[0]}" for r in rows]
    out = tmp_path_factory.mktemp("agent-framework") / "run"
    return measure(out, "--framework", "agent-framework", *filters)


@pytest.fixture(scope="module")
def apis(tmp_path_factory):
    return measure_table(tmp_path_factory, APIS)


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    return measure_table(tmp_path_factory, ADDRESSES)


def test_verdicts_by_api(apis):
    apis.assert_table(APIS)


@pytest.mark.parametrize(
    ("scenario", "graph", "functional"),
    [
        ("crash-twice", "1/1/1", "1/1/1"),
        ("parallel-crash", "1/2/1/1", "1/1/1/1"),
        ("nested-crash", "1/2/1/1", "1/1/1/1"),
        ("effect-before-pause", "1/1/1", "1/2/1"),
        ("crash-after-answer", "1/1", "1/1"),
        ("store-fails", "1/1/1", "2/1/1"),
    ],
)
def test_effect_counts(apis, scenario, graph, functional):
    assert apis.counts("graph", scenario) == graph
    assert apis.counts("functional", scenario) == functional


def test_the_address_of_an_answer_decides_whether_it_is_used_twice(addresses):
    addresses.assert_table(ADDRESSES)
    for row in addresses.where():
        assert row["effects"] == {"s1": 1, "act": 2 if row["verdict"] == "fail" else 1}


def test_a_diff_shows_the_upgrade_that_strands_parked_runs(tmp_path):
    releases = ("agent-framework@1.19.0", "agent-framework@1.20.0")
    process = cli("diff", *releases, "--variant=functional", "--scenario=fork", cwd=tmp_path)
    assert process.returncode == 1
    assert "is not safe: runs that are parked now are stranded" in process.stdout.splitlines()[0]
    assert "A rollback is not safe" in flat(process.stdout)


def test_a_request_of_an_unlisted_class_cannot_be_answered(tmp_path):
    options = ("--variant=graph-defaults", "--scenario=crash-while-parked")
    run = measure(tmp_path, "--framework=agent-framework", *options)
    assert [row["cause"] or row["verdict"] for row in run.where()] == [
        *("vacuous", "vacuous", "fails-unprovoked")
    ]
