"""DBOS Transact: workflows that a long-lived executor runs, and recovers when it is launched."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.ledger.causes import Cause, Promise

_DOCS = "https://docs.dbos.dev"

_LACKS = {
    Feature.STATE_SCHEMA: (
        "A workflow keeps its state in local variables, and a step's result has no schema."
    ),
    Feature.TYPED_ANSWERS: "recv() declares no type for its message.",
    Feature.CHECKPOINT_ADDRESS: "A message goes to a workflow, not to one of its checkpoints.",
}
_NO_TOPICS = {
    Feature.KEYED_ANSWERS: "A message without a topic names no pause; async-topics gives it one."
}

_WORKFLOWS = f"{_DOCS}/python/tutorials/workflow-tutorial"
_MESSAGES = f"{_DOCS}/python/tutorials/workflow-communication"

_GUARANTEES = (
    Promise(Cause.FINISHED_STEP_RERAN, "broken", _WORKFLOWS, "a completed step never runs again"),
    Promise(
        Cause.CANNOT_RESUME,
        "broken",
        _WORKFLOWS,
        "a restarted process takes an interrupted workflow on from its last completed step",
    ),
    Promise(
        Cause.ANSWER_LOST,
        "broken",
        _MESSAGES,
        "once send has returned, the message is stored and the workflow can receive it",
    ),
)
_EVERY_SEND_IS_A_MESSAGE = Promise(
    Cause.ANSWER_MISDIRECTED,
    "documented",
    _MESSAGES,
    "each recv takes the next message in the queue, and that a sender outside a workflow needs "
    "an idempotency key for its message to arrive only once",
)
_A_KEY_SENDS_ONCE = Promise(
    Cause.ANSWER_MISDIRECTED,
    "broken",
    f"{_DOCS}/python/reference/contexts",
    "a workflow gets one message for an idempotency key, however often it is sent",
)
_TOPICS_ARE_APART = Promise(
    Cause.ANSWER_MISDIRECTED, "broken", _MESSAGES, "recv takes messages from its own topic's queue"
)


def _variant(name: str, description: str, lacks: dict[Feature, str], promise: Promise) -> Variant:
    return Variant(
        name,
        description,
        backends=(Backend("sqlite"),),
        recover_call="DBOS.launch()",
        lacks=lacks,
        promises=(*_GUARANTEES, promise),
        answers_live_runs=True,
    )


ADAPTER = Adapter(
    name="dbos",
    distribution="dbos",
    default_release="3.9.0",
    oldest_release="3.4.0",
    driver="resume_conform.adapters.dbos.driver:DbosDriver",
    variants=(
        _variant(
            "send",
            "Plain functions; an answer is a message with no topic and no idempotency key.",
            lacks=_LACKS | _NO_TOPICS,
            promise=_EVERY_SEND_IS_A_MESSAGE,
        ),
        _variant(
            "send-once",
            "Plain functions; an answer is a message with an idempotency key and no topic.",
            lacks=_LACKS | _NO_TOPICS,
            promise=_A_KEY_SENDS_ONCE,
        ),
        _variant(
            "async-topics",
            "Coroutines; an answer is a message on its pause's own topic, with no idempotency key.",
            lacks=_LACKS,
            promise=_TOPICS_ARE_APART,
        ),
    ),
)
