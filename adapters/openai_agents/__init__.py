"""OpenAI Agents SDK: a RunState that the application saves whenever the run has stopped."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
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
        ),
    ),
    environment={"OPENAI_AGENTS_DISABLE_TRACING": "1"},
)
