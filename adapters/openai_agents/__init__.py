"""OpenAI Agents SDK: a RunState that the application saves whenever the run has stopped."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Setting, Variant, glue
from resume_conform.ledger.causes import Cause, Promise

_APPROVALS = "https://openai.github.io/openai-agents-python/human_in_the_loop/"

_BACKENDS = (Backend("json"),)

_PROMISES = (
    Promise(
        Cause.FINISHED_STEP_RERAN,
        "broken",
        f"{_APPROVALS}#how-the-approval-flow-works",
        "a run that is resumed from its state goes on from where it stopped",
    ),
    Promise(
        Cause.ANSWER_MISDIRECTED,
        "broken",
        f"{_APPROVALS}#how-the-approval-flow-works",
        "a decision holds for the one tool call that it was made on",
    ),
)

_WRITES = ("in the plain data that it returned", "in place, in the model that it returned")

_LACKS = {
    Feature.TYPED_ANSWERS: "A call is approved or rejected; the answer has no value to be typed.",
    Feature.FORK: "Running a saved state is the same call for a new branch and for a repeat.",
}

ADAPTER = Adapter(
    name="openai-agents",
    distribution="openai-agents",
    default_release="0.28.0",
    oldest_release="0.21.0",
    driver="resume_conform.adapters.openai_agents.driver:RunDriver",
    variants=(
        Variant(
            name="run",
            description="Runner.run, saved when it stops for an approval and when it ends.",
            backends=_BACKENDS,
            recover_call="await Runner.run(agent, await RunState.from_string(agent, saved))",
            lacks={
                **_LACKS,
                Feature.MID_RUN_WRITES: "Runner.run hands out a state only when it stops for an "
                "approval or ends.",
                Feature.RETRY_AFTER_ERROR: "Runner.run returns no result when it raises, so there "
                "is no state to resume.",
            },
            promises=_PROMISES,
            application_owns_store=True,
            writes=_WRITES,
        ),
        Variant(
            name="streamed",
            description='Runner.run_streamed, stopped with cancel("after_turn") and saved after '
            "each turn and decision.",
            backends=_BACKENDS,
            recover_call="Runner.run_streamed(agent, await RunState.from_string(agent, saved))",
            lacks=_LACKS,
            promises=_PROMISES,
            application_owns_store=True,
            stores_siblings_together=True,
            stores_nested_together=True,
            writes=_WRITES,
            settings=(
                glue(
                    'cancel(mode="after_turn") in every turn; each turn and decision is saved',
                    "Apart from a pause, only such a stop gives a state that can be resumed.",
                ),
            ),
        ),
    ),
    environment={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    settings=(
        Setting("max_turns=30", "The default of 10 would end a long plan; each step takes a turn."),
        Setting(
            "failure_error_function=None",
            "By default a tool's exception becomes text for the model, and no run fails.",
        ),
        Setting("output_type on each tool", "It is the schema that CV tests."),
        Setting(
            "OPENAI_AGENTS_DISABLE_TRACING, and a trace provider with no exporter",
            "They turn tracing off.",
        ),
        glue(
            "The RunState is saved to a file, atomically and with no lock, with the final output",
            "The SDK has no store, and no public way to ask whether a state's run has ended.",
        ),
        glue(
            "The model is a script that calls the first tool with no output in the transcript",
            "It has no state, so a lost output shows as a repeat. Its call ids are random.",
        ),
        glue("A no is acted on by a second tool", "A rejected tool never runs."),
    ),
)
