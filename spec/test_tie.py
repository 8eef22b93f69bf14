"""The model, the scorer and real kills agree, and it is noticed when they do not."""

from dataclasses import replace

import pytest
from bounds import FLAWS, SMALL, WIDER

from resume_conform.conformance.scoring import framework, validity
from resume_conform.conformance.scoring.contract import PROPERTIES
from resume_conform.conformance.scoring.history import History, Why
from resume_conform.conformance.scoring.judgement import inconclusive, passed
from resume_conform.ledger import events as e
from resume_conform.scenarios.catalogue import GROUPS
from support import measure
from test_reference import BREAKS

PUBLISHED = {
    "replay": {"EO", "PC", "CO"},
    "fork-ignored": {"FD"},
    "invalid-persist": {"CV"},
    "nondeterministic-recovery": {"EO", "PC", "CO", "RD"},
    "double-consume": {"EO", "CO"},
    "prefix-replay": {"EO", "PC"},
}


@pytest.fixture(scope="module")
def graph():
    return SMALL.check(FLAWS, ["Tell"])


@pytest.fixture(scope="module")
def reports(graph):
    """A state holds its whole log, so these are all the behaviours that come to rest."""
    return graph.printed


@pytest.fixture(scope="module")
def matrix(reports):
    return rows_of(reports)


def rows_of(reports):
    rows = {flaw: set() for flaw in FLAWS}
    for report in reports:
        rows[report["label"]] |= {name for name, said in report["verdicts"] if said == ["fail"]}
    return rows


def test_the_matrix_is_the_published_one_but_for_one_cell(matrix):
    differences = {(flaw, name) for flaw, row in PUBLISHED.items() for name in row ^ matrix[flaw]}
    assert differences == {("double-consume", "EO")}  # See docs/specification.md.


@pytest.mark.parametrize("name", PROPERTIES)
def test_some_flaw_breaks_this_property_alone(matrix, name):
    assert {name} in matrix.values()


@pytest.mark.parametrize(
    "scenarios",
    [
        # A sweep catches runs-ahead only by luck. crash-before-write holds its writer.
        pytest.param(
            [*(s.name for s in GROUPS["core"]), "store-sweep", "crash-before-write"], id="core"
        ),
        pytest.param(["*"], id="all", marks=pytest.mark.large),
    ],
)
def test_each_row_is_what_real_kills_measure(matrix, scenarios, tmp_path):
    filters = [f"--variant={flaw}" for flaw in FLAWS] + [f"--scenario={s}" for s in scenarios]
    run = measure(tmp_path, "--framework=reference", "--seed=1", *filters)
    failures = {flaw: run.where(variant=flaw, verdict="fail") for flaw in FLAWS}
    assert matrix == {flaw: {row["property"] for row in rows} for flaw, rows in failures.items()}


def test_the_scorer_agrees_on_every_behaviour(graph, reports, states, record_property):
    assert next(SMALL.disagreements(reports), None) is None
    # Agreement says little unless each property had to come out both ways.
    demanded = {(name, *said) for report in reports for name, said in report["verdicts"]}
    assert demanded >= {(name, verdict) for name in PROPERTIES for verdict in ("pass", "fail")}
    states(graph)
    record_property("histories", len(reports))


@pytest.mark.large
@pytest.mark.parametrize("name", WIDER)
def test_the_scorer_agrees_within_wider_bounds(name, states, record_property):
    graph = WIDER[name].check(FLAWS, ["Tell"], large=True)
    reports = graph.printed
    assert next(WIDER[name].disagreements(reports), None) is None
    assert not {
        flaw: row for flaw, row in rows_of(reports).items() if row - {*BREAKS[flaw].split()}
    }
    states(graph)
    record_property("histories", len(reports))


def first_disagreement(reports, flaw, edit=None):
    own = (report for report in reports if report["label"] == flaw)
    return next(SMALL.disagreements(own, edit), "none")


@pytest.mark.parametrize("name", PROPERTIES)
@pytest.mark.parametrize("judgement", [passed, inconclusive])
def test_a_scorer_that_does_not_look_is_caught(reports, matrix, monkeypatch, name, judgement):
    monkeypatch.setitem(framework._CHECKS, name, lambda history: judgement("without looking"))
    flaw = next(flaw for flaw in FLAWS if matrix[flaw] == {name})
    found = first_disagreement(reports, flaw if judgement is passed else "correct")
    assert found.startswith(f"{name} of ")


@pytest.mark.parametrize(
    ("owner", "part", "mutant", "flaw", "name"),
    [
        (History, "why", lambda *_: Why.FINISHED, "correct", "EO"),
        (History, "why", lambda *_: Why.UNRECORDED, "prefix-replay", "EO"),
        (History, "overtaker", lambda *_: None, "runs-ahead", "EO"),
        (validity, "dropped_steps", lambda *_: (), "prunes-steps", "PC"),
        (validity, "dropped_steps", lambda *_: (), "wipes-on-repeat", "CO"),
    ],
)
def test_a_scorer_with_one_rule_wrong_is_caught(
    reports, monkeypatch, owner, part, mutant, flaw, name
):
    monkeypatch.setattr(owner, part, mutant)
    own = [r | {"verdicts": [v for v in r["verdicts"] if v[0] == name]} for r in reports]
    assert first_disagreement(own, flaw).startswith(f"{name} of {flaw}")


@pytest.mark.parametrize(
    ("kind", "change", "flaw"),
    [
        (e.Exited, {"status": 0}, "correct"),
        (e.Effect, {"saw": ()}, "correct"),
        (e.Effect, {"answers": {"approval": "maybe"}}, "correct"),
        (e.Inspected, {"damage": None}, "torn-write"),
    ],
)
def test_a_history_that_misreports_is_caught(reports, kind, change, flaw):
    def edit(events):
        return [replace(event, **change) if type(event) is kind else event for event in events]

    assert f" of {flaw}: the scorer says" in first_disagreement(reports, flaw, edit)
