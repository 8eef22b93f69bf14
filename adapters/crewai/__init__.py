"""CrewAI: flows with checkpoints or `@persist`, and crews with checkpoints."""

from dataclasses import replace

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.ledger.causes import Cause, Promise

CHECKPOINTING = "https://docs.crewai.com/en/concepts/checkpointing"
FLOWS = "https://docs.crewai.com/en/concepts/flows"
FLOW_STATE = "https://docs.crewai.com/en/guides/flows/mastering-flow-state"

JSON, SQLITE = Backend("json"), Backend("sqlite")

_RESTORE_CLAIMS = {
    Cause.STATE_DROPPED: "a checkpoint holds the whole state of a run, "
    "and a restore brings it back",
    Cause.OUTPUT_LOST: "work after a restore is given the outputs that the first run produced",
    Cause.STEPS_SKIPPED: "a restored run goes on from its checkpoint, "
    "leaving out the work that was complete",
}

CHECKPOINT_PROMISES = (
    Promise(
        Cause.FINISHED_STEP_RERAN,
        "broken",
        CHECKPOINTING,
        "a restored run carries on without repeating the work that was complete",
        except_with=(Feature.NESTED,),
    ),
    *(Promise(cause, "broken", CHECKPOINTING, claim) for cause, claim in _RESTORE_CLAIMS.items()),
    Promise(
        Cause.WRITE_FAILURE_IGNORED,
        "documented",
        CHECKPOINTING,
        "an automatic checkpoint that cannot be written is only logged, and the run goes on",
    ),
)

PERSIST_PROMISES = (
    *(
        Promise(
            cause,
            "documented",
            FLOW_STATE,
            "a second kickoff with the same id runs the methods again, on top of the saved state",
        )
        for cause in (Cause.FINISHED_STEP_RERAN, Cause.STATE_APPLIED_TWICE)
    ),
    Promise(
        Cause.INVALID_STORED,
        "broken",
        FLOWS,
        "persisted state is validated when it is saved, as well as when it is loaded",
    ),
)

FLOW_LACKS = {
    Feature.NESTED_PAUSE: "A pause suspends only the flow that asks, not a flow that called it.",
    Feature.TWO_PAUSES_IN_A_STEP: "A method pauses once, after it returns.",
    Feature.KEYED_ANSWERS: "An answer names the flow, not the pause.",
    Feature.TYPED_ANSWERS: "Feedback is free text, and a pause declares no type for it.",
    Feature.CHECKPOINT_ADDRESS: "An answer names the flow, not a checkpoint.",
}

NO_CREW_PAUSE = "A crew waits for human input inside its process, and has no call to answer later."
CREW_LACKS = {
    **dict.fromkeys((Feature.PAUSE, *FLOW_LACKS, Feature.EFFECT_BEFORE_PAUSE), NO_CREW_PAUSE),
    Feature.STATE_SCHEMA: "A crew has no state to declare, only the outputs of its tasks.",
    Feature.LOOP: "A crew runs each of its tasks once.",
    Feature.BRANCH: "A crew has no router: a conditional task can only skip itself.",
    Feature.NESTED: "A crew cannot be a task of another crew.",
}

FLOW = Variant(
    "flow",
    "A Flow that writes a checkpoint on method_execution_finished.",
    backends=(JSON, SQLITE),
    recover_call="MyFlow().kickoff(from_checkpoint=CheckpointConfig(restore_from=newest, ...))",
    lacks=FLOW_LACKS,
    promises=CHECKPOINT_PROMISES,
)

ADAPTER = Adapter(
    name="crewai",
    distribution="crewai",
    default_release="1.15.44",
    oldest_release="1.14.7",
    driver="resume_conform.adapters.crewai.drivers:create",
    variants=(
        FLOW,
        replace(
            FLOW,
            name="flow-all-events",
            description="A Flow that writes a checkpoint on every event.",
            # A restore races with the checkpoint that it triggers, and loses about 5 times in 6.
            crash_trials=3,
        ),
        Variant(
            "flow-persist",
            "A Flow with @persist, which saves its state after every method.",
            backends=(SQLITE,),
            recover_call='MyFlow().kickoff(inputs={"id": flow_id})',
            lacks=FLOW_LACKS,
            promises=PERSIST_PROMISES,
        ),
        Variant(
            "crew",
            "A sequential Crew with a scripted LLM that writes a checkpoint on task_completed.",
            backends=(JSON, SQLITE),
            recover_call="Crew.from_checkpoint(CheckpointConfig(restore_from=newest)).kickoff()",
            lacks=CREW_LACKS,
            promises=CHECKPOINT_PROMISES,
        ),
    ),
    python=">=3.11,<3.14",
    environment={
        "ANONYMIZED_TELEMETRY": "false",
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_TRACKING": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_STORAGE_DIR": "{home}/crewai",
        # Without it, the first run asks on the console whether to show its traces.
        "CREWAI_TESTING": "true",
        "CREWAI_TRACING_ENABLED": "false",
        # NumPy would start a thread pool at import, before the workers are forked.
        "OPENBLAS_NUM_THREADS": "1",
        "OTEL_SDK_DISABLED": "true",
        "PYTHON_DOTENV_DISABLED": "1",
    },
    runs_by_default=True,
)
