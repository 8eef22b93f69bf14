"""AutoGen AgentChat: teams that the application saves whenever they have stopped."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.ledger.causes import Cause, Promise

_TUTORIAL = "https://microsoft.github.io/autogen/stable/user-guide/agentchat-user-guide/tutorial"

_BACKENDS = (Backend("json"),)
_RECOVER_CALL = "await team.load_state(saved); await team.run()"

_PROMISES = (
    Promise(
        Cause.STEPS_SKIPPED,
        "broken",
        f"{_TUTORIAL}/teams.html#resuming-a-team",
        "a stopped team that is run again with no task carries on from where it had stopped",
    ),
)

_EVERY_TEAM_LACKS = {
    Feature.TWO_PAUSES_IN_A_STEP: "A handoff ends the agent's turn, so a turn pauses at most once.",
    Feature.KEYED_ANSWERS: "An answer is the task of the next run, and names no pause.",
    Feature.TYPED_ANSWERS: "A handoff declares no type for its answer.",
    Feature.FORK: "Loading a saved state is the same call for a new branch and for a repeat.",
}

_NO_EDGES = "A round-robin team has no edges: its agents speak one at a time, in a fixed order."
_NO_TEAM_NODES = "The nodes of a GraphFlow are agents; it does not take a team as a node."

ADAPTER = Adapter(
    name="autogen",
    distribution="autogen-agentchat",
    default_release="0.7.5",
    oldest_release="0.5.7",
    driver="resume_conform.adapters.autogen.driver:TeamDriver",
    variants=(
        Variant(
            name="round-robin",
            description="RoundRobinGroupChat with max_turns=1, saved each time it stops.",
            backends=_BACKENDS,
            recover_call=_RECOVER_CALL,
            lacks={
                **_EVERY_TEAM_LACKS,
                Feature.PARALLEL: _NO_EDGES,
                Feature.LOOP: _NO_EDGES,
                Feature.BRANCH: _NO_EDGES,
                Feature.NESTED: "An inner team runs within one turn of its parent, "
                "so the parent cannot be stopped and saved between the inner steps.",
                Feature.NESTED_PAUSE: "A handoff ends the inner team's turn, "
                "so the answer goes to the parent's next speaker.",
            },
            promises=_PROMISES,
            application_owns_store=True,
        ),
        Variant(
            name="graphflow",
            description="GraphFlow with max_turns=1, saved each time it stops.",
            backends=_BACKENDS,
            recover_call=_RECOVER_CALL,
            lacks={
                **_EVERY_TEAM_LACKS,
                Feature.NESTED: _NO_TEAM_NODES,
                Feature.NESTED_PAUSE: _NO_TEAM_NODES,
            },
            lacks_in={
                "<0.6": {
                    Feature.PAUSE: "Before 0.6, a GraphFlow that is given an answer finds no "
                    "next speaker, even with no crash or reload."
                }
            },
            promises=_PROMISES,
            application_owns_store=True,
            stores_siblings_together=True,
        ),
    ),
    environment={"AUTOGEN_DISABLE_RUNTIME_TRACING": "true", "OTEL_SDK_DISABLED": "true"},
    runs_by_default=True,
)
