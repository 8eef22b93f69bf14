"""LangGraph: the graph API and the functional API, on its own checkpointers."""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant
from resume_conform.adapters.langgraph import promises

_SQLITE = ("langgraph-checkpoint-sqlite",)
_POSTGRES = ("langgraph-checkpoint-postgres", "psycopg[binary]")
_BACKENDS = (
    Backend("sqlite", "files", _SQLITE),
    Backend("sqlite-aio", "files", _SQLITE),
    Backend("postgres", "postgres", _POSTGRES),
    Backend("postgres-aio", "postgres", _POSTGRES),
    Backend("memory", "memory"),
)

_RECOVER = 'invoke(None, {"configurable": {"thread_id": ...}})'

_NO_OUTPUT = {
    Feature.STEP_OUTPUT: "A node's return value updates the state and is not passed to the next."
}
_NO_KEYS = {
    Feature.KEYED_ANSWERS: "A plain resume value names no interrupt; graph-by-id sends the id."
}
_UNTYPED = {
    "<1.2.12": {Feature.TYPED_ANSWERS: "Before 1.2.12, interrupt() takes no response_schema."}
}

ADAPTER = Adapter(
    name="langgraph",
    distribution="langgraph",
    default_release="1.3.6",
    oldest_release="0.6.11",
    driver="resume_conform.adapters.langgraph.driver:make_driver",
    variants=(
        Variant(
            "graph",
            'StateGraph with durability="sync" and plain resume values.',
            _BACKENDS,
            _RECOVER,
            lacks=_NO_OUTPUT | _NO_KEYS,
            lacks_in=_UNTYPED,
            promises=promises.GRAPH_SYNC,
        ),
        Variant(
            "graph-by-id",
            'StateGraph with durability="sync" and resume values keyed by interrupt id.',
            _BACKENDS,
            _RECOVER,
            lacks=_NO_OUTPUT,
            lacks_in=_UNTYPED,
            promises=promises.GRAPH_SYNC,
        ),
        Variant(
            "graph-async",
            "StateGraph with the default durability, which stores a step while the next runs.",
            _BACKENDS,
            _RECOVER,
            lacks=_NO_OUTPUT | _NO_KEYS,
            lacks_in=_UNTYPED,
            promises=promises.GRAPH_ASYNC,
        ),
        Variant(
            "graph-exit",
            'StateGraph with durability="exit", which stores a run only when it stops.',
            _BACKENDS,
            _RECOVER,
            lacks={
                Feature.MID_RUN_WRITES: (
                    'With durability="exit" nothing is stored until the run ends, fails or pauses.'
                ),
                **_NO_OUTPUT,
                **_NO_KEYS,
            },
            lacks_in=_UNTYPED,
            promises=promises.GRAPH_EXIT,
        ),
        Variant(
            "functional",
            '@entrypoint and @task with durability="sync" and plain resume values.',
            _BACKENDS,
            _RECOVER,
            lacks={
                Feature.STATE_SCHEMA: "An entrypoint keeps its state in local variables.",
                **_NO_KEYS,
            },
            lacks_in=_UNTYPED,
            promises=promises.FUNCTIONAL,
            supports=(Feature.REPEATED_STEP,),
        ),
    ),
    environment={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
    runs_by_default=True,
)
