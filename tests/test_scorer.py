"""The scorer on made-up histories, where what happened is known by construction."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resume_conform.conformance.scoring.history import History
from resume_conform.conformance.scoring.scorer import judge
from resume_conform.ledger import events as e
from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.ledger.database import Ledger

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
RESUMES = ("PC", "EO", "LIVE")


class Story:
    """Writes the history of a chain of steps as an engine would make it."""

    def __init__(self, length, properties=RESUMES, **facts):
        self.names = [f"s{n}" for n in range(length)]
        steps = tuple(e.PlannedStep(n, tuple(self.names[:i])) for i, n in enumerate(self.names))
        self.events = [e.Began(steps, properties, **facts)]
        self.trail, self.call, self.nonces = [], 0, itertools.count()

    def begin(self, request):
        self.call += 1
        self.events.append(e.Called(self.call, self.call, request, hash_seed=self.call))

    def fire(self, name, **fields):
        token = f"{name}:{next(self.nonces)}"
        self.events.append(e.Effect(self.call, name, token, tuple(self.trail), **fields))
        return token

    def advance(self, to):
        for name in self.names[len(self.trail) : to]:
            self.trail.append(self.fire(name))

    def look(self):
        self.events.append(e.Inspected(True, tuple(self.trail), tuple(e.steps_in(self.trail))))

    def crash(self, index, *, after_effect=False):
        name, point = self.names[index], Place.AFTER_EFFECT if after_effect else Place.BEFORE_EFFECT
        fault = Fault(Action.KILL, point, name, once_stored=(self.names[index - 1],))
        self.begin(Call("recover" if self.call else "start", fault=fault))
        self.advance(index)
        self.look()
        if after_effect:
            self.fire(name)
        else:
            self.events.append(e.Reached(self.call, point, name))
        self.events += [e.Injected(self.call, Action.KILL, point, name), e.Exited(self.call, -9)]
        self.look()

    def finish(self, to=None, status="done"):
        self.begin(Call("recover" if self.call else "start"))
        self.advance(len(self.names) if to is None else to)
        self.events.append(e.Reported(self.call, status, tuple(self.trail)))
        self.look()
        self.events.append(e.Ended())
        return self

    def judged(self, events=None, control=None):
        control = control or Story(len(self.names)).finish().events
        return judge(History(events or self.events), [History(control)])

    def verdicts(self, *arguments, **keywords):
        judged = self.judged(*arguments, **keywords)
        return {name: found.kind or found.verdict.value for name, found in judged.items()}


@st.composite
def crashed(draw, after_effect=False):
    """A correct engine, killed between one and three times and not yet recovered."""
    story = Story(draw(st.integers(2, 6)))
    places = draw(st.lists(st.integers(1, len(story.names) - 1), min_size=1, max_size=3))
    for index in sorted(places):
        story.crash(index, after_effect=after_effect)
    return story


@seeded
@given(crashed())
def test_a_correct_engine_passes(story):
    assert story.finish().verdicts() == dict.fromkeys(RESUMES, "pass")


@seeded
@given(crashed(after_effect=True))
def test_a_kill_between_effect_and_record_is_not_charged_to_the_engine(story):
    assert story.finish().verdicts() == {"PC": "pass", "EO": "delegated", "LIVE": "pass"}


@seeded
@given(crashed() | crashed(after_effect=True), st.data())
def test_going_back_over_a_stored_step_fails_though_the_result_looks_right(story, data):
    del story.trail[data.draw(st.integers(0, len(story.trail) - 1)) :]
    assert story.finish().verdicts() == {"PC": "recomputed", "EO": "duplicate", "LIVE": "pass"}


@seeded
@given(crashed(), st.sampled_from(["done", "refused", "raised", "paused"]), st.data())
def test_a_run_that_stops_short_fails_liveness_and_passes_nothing(story, status, data):
    story.finish(data.draw(st.integers(len(story.trail), len(story.names) - 1)), status)
    kind = "lost" if status == "done" else "stuck"
    assert story.verdicts() == {"PC": "vacuous", "EO": "vacuous", "LIVE": kind}


@seeded
@given(crashed(), st.sampled_from([e.Reached, e.Injected, e.Exited, e.Ended]), st.data())
def test_no_pass_without_each_part_of_the_proof(story, kind, data):
    events = story.finish().events
    gone = data.draw(st.sampled_from([n for n, event in enumerate(events) if type(event) is kind]))
    assert set(story.verdicts(events[:gone] + events[gone + 1 :]).values()) == {"inconclusive"}


@seeded
@given(crashed(), st.sampled_from([0, 1, -15, -11]))
def test_only_signal_nine_is_a_kill(story, status):
    events = [
        replace(x, status=status) if type(x) is e.Exited else x for x in story.finish().events
    ]
    assert set(story.verdicts(events).values()) == {"inconclusive"}


@seeded
@given(crashed())
def test_no_pass_unless_the_store_was_seen_to_hold_the_step(story):
    events = [
        replace(x, finished=()) if type(x) is e.Inspected else x for x in story.finish().events
    ]
    assert set(story.verdicts(events).values()) == {"inconclusive"}


@seeded
@given(crashed(), st.data())
def test_a_history_that_is_cut_short_gives_no_verdict(story, data):
    events = story.finish().events
    cut = events[: data.draw(st.integers(1, len(events) - 1))]
    assert set(story.verdicts(cut).values()) == {"inconclusive"}


@seeded
@given(crashed(), st.booleans(), st.data())
def test_a_bad_control_voids_passes_and_accusations_alike(story, replays, data):
    control = Story(len(story.names)).finish().events
    control.remove(data.draw(st.sampled_from([x for x in control if type(x) is e.Effect])))
    if replays:
        story.trail.clear()
    assert set(story.finish().verdicts(control=control).values()) == {"error"}


@seeded
@given(crashed() | crashed(after_effect=True))
def test_a_history_comes_back_whole_from_the_ledger(story):
    ledger = Ledger.create(":memory:")
    trial = ledger.add_trial("target", "scenario", None, [])
    for event in story.finish().events:
        ledger.record(trial, event)
    assert ledger.history(trial) == story.events
    ledger.close()


def test_there_is_no_verdict_without_a_control():
    story = Story(2)
    story.crash(1)
    assert {j.verdict for j in judge(History(story.finish().events), []).values()} == {"error"}


@pytest.mark.parametrize(
    ("tamper", "kind"),
    [
        (lambda trail: ["s0:forged"], "wrong-state"),
        (lambda trail: [None], "lost"),
    ],
)
def test_state_that_was_not_the_stored_state_fails_prefix_continuation(tamper, kind):
    story = Story(2)
    story.crash(1)
    story.trail = tamper(story.trail)
    assert story.finish().verdicts()["PC"] == kind


@pytest.mark.parametrize(("owned", "verdict"), [(False, "duplicate"), (True, "delegated")])
def test_running_ahead_of_the_store_is_the_fault_of_whoever_writes_it(owned, verdict):
    story = Story(2, application_owns_store=owned)
    story.begin(Call("start", fault=Fault(Action.STALL, Place.STORE)))
    story.advance(2)
    story.events += [
        e.Reached(1, Place.STORE, "write"),
        e.Injected(1, Action.STALL, Place.STORE, "write"),
        e.Exited(1, -9),
    ]
    story.trail.clear()
    story.look()
    assert story.finish().verdicts()["EO"] == verdict


def approval_history(properties, *later, control_store=None, **facts):
    """A run that is parked, answered yes and finished; and then these events."""
    began = e.Began((e.PlannedStep("act", asks=("ok",)),), properties, **facts)
    answered = [
        began,
        e.Called(1, 1, Call("start")),
        e.Reported(1, "paused", pauses=("ok",)),
        e.Called(2, 2, Call("answer", "ok", "yes")),
        e.Effect(2, "act", "act:1", answers={"ok": "yes"}),
        e.Reported(2, "done", ("act:1",)),
    ]
    control = History([*answered, control_store or e.Inspected(True), e.Ended()])
    judged = judge(History([*answered, *later, e.Ended()]), [control])
    return [found.kind or found.verdict.value for found in judged.values()]


@pytest.mark.parametrize(
    ("acts_on", "status", "expected"),
    [
        ("no", "done", ["pass", "pass"]),
        ("yes", "done", ["wrong-branch", "pass"]),
        (None, "done", ["lost", "pass"]),
        (None, "raised", ["vacuous", "inexpressible"]),
    ],
)
def test_a_fork_must_reach_the_outcome_of_its_own_answer(acts_on, status, expected):
    effects = [e.Effect(3, "act", "act:2", answers={"ok": acts_on})] if acts_on else []
    fork = e.Called(3, 3, Call("fork", "ok", "no"))
    assert approval_history(("FD", "FI"), fork, *effects, e.Reported(3, status)) == expected


def test_the_properties_of_a_second_answer_need_one():
    assert approval_history(("CO", "FD", "FI", "RD", "CV")) == ["inconclusive"] * 5


def answer(call, value="yes", *, fires=True):
    effects = [e.Effect(call, "act", f"act:{call}", answers={"ok": value})] if fires else []
    called = e.Called(call, call, Call("answer", "ok", value))
    return [called, *effects, e.Reported(call, "done" if fires else "refused")]


def kill(call):
    place = (Place.STORE, "write")
    return [e.Reached(call, *place), e.Injected(call, Action.KILL, *place), e.Exited(call, -9)]


def test_a_third_answer_is_held_to_account_like_the_second():
    assert approval_history(("CO",), *answer(3, fires=False), *answer(4, fires=False)) == ["pass"]
    assert approval_history(("CO",), *answer(3, fires=False), *answer(4)) == ["duplicate"]


def test_a_fork_that_is_killed_decides_nothing():
    fork = e.Called(3, 3, Call("fork", "ok", "no"))
    assert approval_history(("FD", "FI"), fork, *kill(3)) == ["vacuous", "inconclusive"]


HOLDS, EMPTY = e.Inspected(True, ("act:1",), ("act",)), e.Inspected(True)
REPEAT = answer(3, fires=False)
RECOVERY = [e.Called(4, 4, Call("recover")), e.Reported(4, "done")]
FORK = [e.Called(4, 4, Call("fork", "ok", "no")), e.Reported(4, "refused")]


@pytest.mark.parametrize(
    ("control", "later", "expected"),
    [
        (HOLDS, [HOLDS, *REPEAT, HOLDS], ["pass", "pass"]),
        (HOLDS, [HOLDS, *REPEAT, EMPTY], ["lost", "lost"]),
        (HOLDS, [*REPEAT, HOLDS, *RECOVERY, EMPTY], ["lost", "pass"]),
        (HOLDS, [*REPEAT, HOLDS, *FORK, EMPTY], ["pass", "pass"]),
        (HOLDS, [HOLDS, *REPEAT, replace(EMPTY, damage="torn")], ["pass", "pass"]),
        (EMPTY, [HOLDS, *REPEAT, EMPTY], ["pass", "pass"]),
    ],
    ids=["kept", "by a repeat", "by a recovery", "another branch", "unreadable", "housekeeping"],
)
def test_a_store_must_not_lose_a_step_even_if_nothing_fires(control, later, expected):
    events = map(replace, later)  # A history tells its events apart by identity.
    assert approval_history(("PC", "CO"), *events, control_store=control) == expected


def test_what_follows_an_answer_that_the_application_had_to_refuse_is_not_charged():
    assert approval_history(("PC", "EO"), *answer(3)) == ["recomputed", "duplicate"]
    assert (
        approval_history(("PC", "EO"), *answer(3), application_owns_store=True) == ["delegated"] * 2
    )


def test_a_step_that_was_struck_has_not_finished_even_if_its_change_is_stored():
    story = Story(2)
    story.crash(1, after_effect=True)
    story.events.append(e.Inspected(True, ("s0:0", "s1:1"), ("s0", "s1")))
    assert story.finish().verdicts()["EO"] == "delegated"


def test_a_schedule_that_ends_with_a_kill_says_nothing_of_liveness():
    story = Story(3)
    story.crash(1)
    story.finish(1, "refused").events.pop()
    story.crash(2)
    story.events.append(e.Ended())
    assert story.verdicts()["LIVE"] == "inconclusive"
