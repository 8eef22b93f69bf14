"""The guard's protocol holds, and needs each of its rules and assumptions."""

import pytest
import tlc

SAFETY = ["AtMostOnce", "DoneIsTrue", "HumanIsNeeded"]
KILLS = 4


def test_no_effect_commits_twice_and_every_operation_ends(states):
    outcome = tlc.check("Guard", {"MaxKills": KILLS, "Without": []}, SAFETY, "Ends")
    assert not outcome.violated, outcome.output
    states(outcome)


@pytest.mark.parametrize(
    "removed", ["write-ahead", "window-rule", "margin", "patient-lookup", "patient-human"]
)
def test_an_effect_commits_twice_without(removed):
    outcome = tlc.check("Guard", {"MaxKills": KILLS, "Without": [removed]}, SAFETY)
    assert outcome.violated == "AtMostOnce", outcome.output
