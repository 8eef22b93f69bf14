"""TLC finds no counterexample for the correct engine, and one for each cell of the matrix."""

import pytest
from bounds import FLAWS, LARGE, SAFETY, SMALL, WIDER

from test_reference import BREAKS


def keeps_everything(model, **options):
    outcome = model.check(["correct"], [*SAFETY, "AlwaysPC", "AlwaysEO"], "LIVE", **options)
    assert not outcome.violated, outcome.output
    return outcome


@pytest.mark.parametrize("model", [SMALL, WIDER["two-faults"]], ids=["small", "two-faults"])
def test_the_correct_engine_keeps_every_property(model, states):
    states(keeps_everything(model))


@pytest.mark.large
def test_the_correct_engine_keeps_every_property_in_a_million_states(states):
    outcome = keeps_everything(LARGE, large=True)
    assert outcome.states > 1_000_000
    states(outcome)


@pytest.mark.parametrize(
    ("flaw", "name"), [(flaw, name) for flaw in FLAWS for name in BREAKS[flaw].split()]
)
def test_the_scorer_fails_the_counterexample(flaw, name):
    outcome = SMALL.check([flaw], liveness=name) if name == "LIVE" else SMALL.check([flaw], [name])
    assert outcome.violated == name
    assert SMALL.verdicts(outcome.trace("log")[-1], [name]) == {name: "fail"}, outcome.output


@pytest.mark.large
def test_every_other_engine_is_live():
    others = [flaw for flaw in FLAWS if "LIVE" not in BREAKS[flaw]]
    outcome = SMALL.check(others, liveness="LIVE", large=True)
    assert not outcome.violated, outcome.output


def test_double_consume_fires_a_finished_step_again_though_only_co_is_charged():
    outcome = SMALL.check(["double-consume"], ["AlwaysEO"])
    assert outcome.violated == "AlwaysEO"
    assert SMALL.verdicts(outcome.trace("log")[-1], ["EO", "CO"]) == {"EO": "fail", "CO": "fail"}
