"""LlamaIndex Workflows: snapshots that the application saves, and the workflow server."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.ledger.causes import Cause, Promise

_DOCS = "https://developers.llamaindex.ai/python/llamaagents/workflows"

_NO_SUB_WORKFLOWS = (
    "A workflow that is run inside a step is ordinary code in that step; "
    "its context is no part of the parent's."
)
_LACKS = {
    Feature.FORK: "No call marks a restored run as a new branch and not a repeat.",
    Feature.NESTED: _NO_SUB_WORKFLOWS,
    Feature.NESTED_PAUSE: _NO_SUB_WORKFLOWS,
    Feature.RETRY_AFTER_ERROR: (
        "An exception that no retry policy or error handler takes ends the run for good."
    ),
}

_FINISHED_STEPS_STAY = Promise(
    Cause.FINISHED_STEP_RERAN,
    "broken",
    f"{_DOCS}/durable_workflows/",
    "a step that had completed when the snapshot was taken is not run again",
)
_WAITING_STEPS_REPLAY = Promise(
    Cause.REPEATED_BEFORE_PAUSE,
    "documented",
    f"{_DOCS}/human_in_the_loop/",
    "the code before wait_for_event runs more than once and has to be safe to repeat",
)
_REQUIREMENTS_ROUTE = Promise(
    Cause.ANSWER_MISDIRECTED,
    "broken",
    f"{_DOCS}/human_in_the_loop/",
    "the requirements of wait_for_event steer each response to the waiter that it is meant for",
)

_RESTORE = "workflow.run(ctx=Context.from_dict(workflow, snapshot))"

ADAPTER = Adapter(
    name="llamaindex",
    distribution="llama-index-core",
    default_release="0.14.26",
    oldest_release="0.14.16",
    driver="resume_conform.adapters.llamaindex.driver:create",
    variants=(
        Variant(
            "snapshot",
            "Context snapshots after every step; one step asks and another takes the answer.",
            backends=(Backend("json"),),
            recover_call=_RESTORE,
            lacks={
                **_LACKS,
                Feature.TWO_PAUSES_IN_A_STEP: "A step asks by returning, so it can ask only once.",
            },
            promises=(_FINISHED_STEPS_STAY,),
            application_owns_store=True,
            answers_live_runs=True,
        ),
        Variant(
            "snapshot-wait",
            "Context snapshots after every step; a step pauses in wait_for_event.",
            backends=(Backend("json"),),
            recover_call=_RESTORE,
            lacks=_LACKS,
            promises=(_FINISHED_STEPS_STAY, _WAITING_STEPS_REPLAY, _REQUIREMENTS_ROUTE),
            application_owns_store=True,
            answers_live_runs=True,
        ),
        Variant(
            "server",
            "WorkflowServer with its 30 s start-up grace set to zero; pauses in wait_for_event.",
            backends=(Backend("sqlite"),),
            recover_call="await server.start()",
            lacks={
                **_LACKS,
                Feature.CHECKPOINT_ADDRESS: "An event goes to a run, not to a checkpoint of it.",
                Feature.SHARED_STORE: "The docs offer the SQLite store for one server process.",
            },
            promises=(_WAITING_STEPS_REPLAY, _REQUIREMENTS_ROUTE),
            requires=("llama-agents-server",),
            answers_live_runs=True,
        ),
    ),
    runs_by_default=True,
)
