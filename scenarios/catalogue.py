"""Every scenario: a plan, the calls and faults to put it through, and the properties it shows."""

from dataclasses import replace

from resume_conform.adapters.declaration import Feature
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step
from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.scenarios.scenario import Scenario
from resume_conform.scenarios.sweeps import (
    kill_at_each_mutation,
    race_at_each_mutation,
    random_kills,
)

S1, S2, S3 = Step("s1"), Step("s2"), Step("s3")
ACT = Approval("act", asks=("approval",))
CHAIN: Plan = (S1, S2, S3)
GATE: Plan = (S1, ACT)
ROUTED: Plan = (S1, Branch("router", (Step("left"), Step("right")), chosen="left"), Step("last"))
NESTED_GATE: Plan = (Step("first"), Nested("child", GATE), Step("last"))

START, RECOVER = Call("start"), Call("recover")
YES, NO = Call("answer", "approval", "yes"), Call("answer", "approval", "no")
RESUMES = ("PC", "EO", "LIVE")


def killed(call: Call, step: str, *stored: str, at: Place = Place.BEFORE_EFFECT) -> Call:
    return replace(call, fault=Fault(Action.KILL, at, step, once_stored=stored))


def raced(first: Call, second: Call) -> Call:
    # Held after its effect: within one live run, the second answer may cancel the first.
    return replace(first, fault=Fault(Action.HOLD, Place.AFTER_EFFECT, "act", racer=second))


def start_with(fault: Fault) -> Call:
    return replace(START, fault=fault)


START_THEN_CRASH = killed(START, "s2", "s1")
PARK_THEN_CRASH = start_with(Fault(Action.KILL, Place.PARKED))

CORE = (
    Scenario(
        "crash-after-write",
        "Kill the second step, before its effect, once the first is stored; recover.",
        CHAIN,
        (START_THEN_CRASH, RECOVER),
        RESUMES,
    ),
    Scenario(
        "crash-after-effect",
        "Kill the second step after its effect and before its record; recover.",
        CHAIN,
        (killed(START, "s2", "s1", at=Place.AFTER_EFFECT), RECOVER),
        ("EO", "LIVE"),
    ),
    Scenario(
        "crash-twice",
        "Kill the second step, recover, kill the third, recover; both before the effect.",
        CHAIN,
        (START_THEN_CRASH, killed(RECOVER, "s3", "s2"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "crash-while-parked",
        "Kill the run while it waits for an answer; answer from a new process.",
        GATE,
        (PARK_THEN_CRASH, YES),
        RESUMES,
    ),
    Scenario(
        "fork",
        "Answer yes; then answer no through the documented way to branch.",
        GATE,
        (START, YES, replace(NO, verb="fork")),
        ("FD", "FI"),
    ),
    Scenario(
        "fork-same-address",
        "Answer yes, then no, at the same pause address and with no fork call.",
        GATE,
        (START, replace(YES, by_address=True), replace(NO, by_address=True)),
        ("FD",),
    ),
    Scenario(
        "invalid-state",
        "The last step puts None in state declared as list[str].",
        CHAIN,
        (start_with(Fault(Action.CORRUPT, Place.AFTER_EFFECT, "s3")),),
        ("CV",),
    ),
    Scenario(
        "invalid-state-mid",
        "The second step puts None in state declared as list[str]; recover if the run stops.",
        CHAIN,
        (
            start_with(Fault(Action.CORRUPT, Place.AFTER_EFFECT, "s2")),
            replace(RECOVER, if_unfinished=True),
        ),
        ("CV",),
    ),
    Scenario(
        "double-resume",
        "Answer; when the run has finished, send the same answer from a new process.",
        GATE,
        (START, YES, YES),
        ("CO",),
    ),
    Scenario(
        "concurrent-resume",
        "Hold one answer inside the gated step while a second process sends the same.",
        GATE,
        (START, raced(YES, YES)),
        ("CO",),
    ),
    Scenario(
        "recover-twice",
        "Crash; recover from two copies of the store, under different hash seeds.",
        CHAIN,
        (START_THEN_CRASH, RECOVER, replace(RECOVER, rewind=True)),
        ("RD",),
    ),
)

SHAPES = (
    Scenario(
        "parallel-crash",
        "Run a and b in parallel, then join; kill b once a is stored; recover.",
        (S1, Parallel((Step("a"), Step("b"))), Step("join")),
        (killed(START, "b", "s1", "a"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "loop-crash",
        "Loop for five turns on a counter; kill the third turn; recover.",
        (S1, Loop("turn", 5), Step("last")),
        (killed(START, "turn3", "turn2"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "branch-crash",
        "Kill the branch that a router chose; recover.",
        ROUTED,
        (killed(START, "left", "s1"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "nested-crash",
        "Kill a sub-workflow once its first step is stored; recover.",
        (Step("first"), Nested("child", (S1, S2)), Step("last")),
        (killed(START, "s2", "first", "s1"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "nested-pause",
        "Pause inside a sub-workflow, after its first step; answer.",
        NESTED_GATE,
        (START, YES),
        RESUMES,
    ),
    Scenario(
        "nested-pause-by-address",
        "Pause inside a sub-workflow; answer with the newest checkpoint's address.",
        NESTED_GATE,
        (START, replace(YES, by_address=True)),
        RESUMES,
        needs=(Feature.CHECKPOINT_ADDRESS,),
    ),
    Scenario(
        "output-after-crash",
        "Kill a step that takes the return value of the step before; recover.",
        (S1, S2, Step("s3", takes_output=True)),
        (killed(START, "s3", "s2"), RECOVER),
        RESUMES,
    ),
    Scenario(
        "crash-after-state-write",
        "Kill the second step after it changed the state and before it returns; recover.",
        CHAIN,
        (killed(START, "s2", "s1", at=Place.AFTER_WRITE), RECOVER),
        RESUMES,
    ),
    Scenario(
        "step-raises",
        "The second step raises before its effect; recover.",
        CHAIN,
        (start_with(Fault(Action.RAISE, Place.BEFORE_EFFECT, "s2", once_stored=("s1",))), RECOVER),
        RESUMES,
    ),
    Scenario(
        "router-raises",
        "A router raises; recover.",
        ROUTED,
        (start_with(Fault(Action.RAISE, Place.ROUTER, "router")), RECOVER),
        RESUMES,
    ),
    Scenario(
        "resend-input",
        "Crash; then send the original input again, a common mistake for recovering.",
        CHAIN,
        (START_THEN_CRASH, START),
        ("EO",),
    ),
    Scenario(
        "upgrade",
        "Park or crash on one release and finish on the next. Needs two releases in the run.",
        (S1, S2, ACT),
        {
            "parked": (replace(PARK_THEN_CRASH, previous_release=True), YES),
            "crashed": (replace(START_THEN_CRASH, previous_release=True), RECOVER, YES),
        },
        RESUMES,
    ),
)

FIRST, SECOND = Call("answer", "first", "yes"), Call("answer", "second", "no")

ANSWERS = (
    Scenario(
        "effect-before-pause",
        "Fire an effect before a pause, in the same step; answer.",
        (S1, replace(ACT, before=Step("notify"))),
        (START, YES),
        ("EO", "LIVE"),
    ),
    Scenario(
        "crash-after-answer",
        "Answer; kill the gated step before its effect; recover with no new answer.",
        GATE,
        (START, killed(YES, "act"), RECOVER, replace(YES, if_unfinished=True)),
        RESUMES,
    ),
    Scenario(
        "stale-answer",
        "Two gates; deliver the first answer again while the second gate waits.",
        (S1, Approval("act1", asks=("first",)), Approval("act2", asks=("second",))),
        (START, FIRST, FIRST, replace(SECOND, if_unfinished=True)),
        ("CO",),
    ),
    Scenario(
        "two-pauses-one-step",
        "One step pauses twice; answer the first pause, then recover with no answer.",
        (S1, Approval("act", asks=("first", "second"))),
        (START, FIRST, RECOVER, replace(SECOND, if_unfinished=True)),
        ("CO",),
    ),
    Scenario(
        "conflicting-answers",
        "Hold a yes inside the gated step while a no arrives.",
        GATE,
        (START, raced(YES, replace(NO, live=True))),
        ("CO",),
    ),
    Scenario(
        "wrong-answer",
        "Send an answer of the wrong type, or for another key; then the right one.",
        GATE,
        {
            "wrong-key": (START, replace(NO, wrong_key=True), replace(YES, if_unfinished=True)),
            "wrong-type": (START, replace(NO, value=42), replace(YES, if_unfinished=True)),
        },
        ("CO", "LIVE"),
    ),
)

STORE = (
    Scenario(
        "crash-before-write",
        "Hold the store's writer after the first effect, see what else fires, kill; recover.",
        CHAIN,
        (start_with(Fault(Action.STALL, Place.STORE, after_effect="s1")), RECOVER),
        ("EO", "LIVE"),
    ),
    Scenario(
        "store-fails",
        "Every write to the store fails after the first effect; recover if the run stops.",
        CHAIN,
        (
            start_with(Fault(Action.RAISE, Place.STORE, after_effect="s1")),
            replace(RECOVER, if_unfinished=True),
        ),
        ("PC", "LIVE"),
    ),
    Scenario(
        "store-sweep",
        "Kill at every mutation of the store, one trial each; recover.",
        CHAIN,
        kill_at_each_mutation,
        ("PC", "EO", "CV", "LIVE"),
    ),
    Scenario(
        "race-sweep",
        "Hold an answer before each of its store mutations in turn, while a second answers.",
        GATE,
        race_at_each_mutation,
        ("CO",),
        needs=(Feature.SHARED_STORE,),
    ),
    Scenario(
        "random-kills",
        "Kill at seeded barriers and store mutations until the run ends.",
        CHAIN,
        random_kills,
        ("PC", "EO", "CV", "LIVE"),
        seeded=True,
    ),
)

GROUPS = {"core": CORE, "shapes": SHAPES, "answers": ANSWERS, "store": STORE}
SCENARIOS = {scenario.name: scenario for group in GROUPS.values() for scenario in group}
