"""Microsoft Agent Framework: graph and functional workflows, on its own checkpoint storage."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.ledger.causes import Cause, Promise

_DOCS = "https://learn.microsoft.com/agent-framework"

_FILE = Backend("json")
_RECOVER_CALL = "workflow.run(checkpoint_id=latest.checkpoint_id)"

_NO_FORK = {
    Feature.FORK: "Answering at an earlier checkpoint is the same call for a new branch "
    "and for a repeat."
}
_NO_SCHEMA = {
    Feature.STATE_SCHEMA: "A functional workflow keeps its state in local variables, "
    "and the framework reads no type for a step's result."
}

_BY_SUPERSTEP = Promise(
    Cause.STORED_LATE,
    "documented",
    f"{_DOCS}/workflows/checkpoints#when-are-checkpoints-created",
    "a checkpoint is taken only once every executor of a superstep has finished",
)
_REOPENED = tuple(
    Promise(
        cause,
        "documented",
        f"{_DOCS}/workflows/human-in-the-loop#checkpoints-and-requests",
        "restoring a checkpoint brings back the requests that were pending in it, to be answered",
    )
    for cause in (Cause.ANSWER_REUSED, Cause.ANSWERS_RACED)
)
_REPLAYED = Promise(
    Cause.ANSWERS_RACED,
    "documented",
    f"{_DOCS}/support/upgrade/python-1.13.0-workflow-checkpoint-upgrade-guide"
    "#request-response-checkpoints",
    "restoring the checkpoint that records an answer delivers it again and runs what follows",
)
_FROM_THE_TOP = Promise(
    Cause.REPEATED_BEFORE_PAUSE,
    "documented",
    f"{_DOCS}/concepts/workflows/functional",
    "an answer runs the workflow again from its start, and only completed steps are skipped",
)


def _graph(name: str, description: str, backend: Backend, *promises: Promise) -> Variant:
    return Variant(
        name,
        description,
        (backend,),
        _RECOVER_CALL,
        lacks=_NO_FORK,
        promises=(_BY_SUPERSTEP, *promises),
        stores_siblings_together=True,
        stores_nested_together=True,
    )


def _functional(name: str, description: str) -> Variant:
    return Variant(
        name,
        description,
        (_FILE,),
        _RECOVER_CALL,
        lacks=_NO_FORK | _NO_SCHEMA,
        promises=(_FROM_THE_TOP,),
    )


ADAPTER = Adapter(
    name="agent-framework",
    distribution="agent-framework-core",
    default_release="1.26.0",
    oldest_release="1.14.0",
    driver="resume_conform.adapters.agent_framework.driver:WorkflowDriver",
    variants=(
        _graph("graph", "WorkflowBuilder; an answer names the latest checkpoint.", _FILE),
        _graph(
            "graph-by-pause",
            "WorkflowBuilder; an answer names the checkpoint at which the run paused.",
            _FILE,
            *_REOPENED,
        ),
        _graph(
            "graph-restore-first",
            "WorkflowBuilder; one call restores the latest checkpoint, and a second answers.",
            _FILE,
            _REPLAYED,
        ),
        _graph(
            "graph-live",
            "WorkflowBuilder; an answer goes to the instance that paused, and names no checkpoint.",
            Backend("memory", kind="memory"),
        ),
        _functional("functional", "@workflow and @step; an answer names the latest checkpoint."),
        _functional(
            "functional-by-pause",
            "@workflow and @step; an answer names the checkpoint at which the run paused.",
        ),
    ),
    environment={"ENABLE_INSTRUMENTATION": "false", "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true"},
)
