"""FD and CO can both be kept only if a request says whether it is a fork."""

from collections import defaultdict

import pytest
import tlc
from tie import Model

REACTIONS = 4


@pytest.fixture(scope="module")
def reports():
    def explore(marked):
        return tlc.check("Intent", {"Steps": 1, "Approval": 1, "Marked": marked}, ["Tell"]).printed

    return {marked: explore(marked) for marked in (False, True)}


def broken_by_policy(reports):
    broken = defaultdict(set)
    for report in reports:
        policy = frozenset((*seen, reaction) for seen, reaction in report["label"])
        broken[policy] |= {name for name, allowed in report["verdicts"] if allowed == ["fail"]}
    return broken


def test_with_no_marker_no_policy_keeps_both(reports):
    broken = broken_by_policy(reports[False])
    assert len(broken) == REACTIONS**2
    # To refuse a fork leaves FD vacuous, which is not to keep it. That is what FI catches.
    assert all(names & {"FD", "CO", "FI"} for names in broken.values())
    alone = [names & {"FD", "CO", "FI"} for names in broken.values()]
    assert all({name} in alone for name in ("FD", "CO", "FI"))


def test_with_a_marker_the_policies_that_obey_it_keep_both(reports):
    broken = broken_by_policy(reports[True])
    assert len(broken) == REACTIONS**4
    assert {policy for policy, names in broken.items() if not names} == {
        frozenset({("yes", True, "yes"), ("no", True, "no"), ("yes", False, a), ("no", False, b)})
        for a in ("refuse", "ignore")
        for b in ("refuse", "ignore")
    }


@pytest.mark.parametrize("marked", [False, True])
def test_the_scorer_agrees(reports, marked):
    model = Model(steps=1, approval=1, faults=0, extras=1)
    assert next(model.disagreements(reports[marked]), None) is None
