"""What LangGraph's documentation says about each way of going wrong."""

from resume_conform.adapters.declaration import Feature
from resume_conform.ledger.causes import Cause, Promise

_DOCS = "https://docs.langchain.com/oss/python/langgraph"
_DURABILITY = f"{_DOCS}/checkpointers#durability-modes"

_INTERRUPTS = (
    Promise(
        Cause.REPEATED_BEFORE_PAUSE,
        "documented",
        f"{_DOCS}/interrupts",
        "a resumed node starts over, so whatever it does before interrupt() happens again",
    ),
    Promise(
        Cause.OTHER_ANSWER_USED,
        "broken",
        f"{_DOCS}/interrupts#resuming-interrupts",
        "interrupt() returns the value that the resuming call sent",
        except_with=(Feature.FORK,),  # A replay that does not ask again is sent no value.
    ),
)

_GRAPH = (
    *_INTERRUPTS,
    Promise(
        Cause.FINISHED_STEP_RERAN,
        "broken",
        f"{_DOCS}/checkpointers",
        "a resumed graph goes on from its last good step and leaves finished nodes alone",
    ),
    Promise(
        Cause.INVALID_STORED,
        "documented",
        f"{_DOCS}/use-graph-api#use-pydantic-models-for-graph-state",
        "a pydantic schema is not checked against what a node returns",
    ),
)

GRAPH_SYNC = (
    *_GRAPH,
    Promise(
        Cause.RAN_AHEAD,
        "broken",
        _DURABILITY,
        'with durability="sync" a step begins only once the one before it is stored',
    ),
)

GRAPH_ASYNC = (
    *_GRAPH,
    Promise(
        Cause.RAN_AHEAD,
        "documented",
        _DURABILITY,
        "by default a step is stored while the next one runs, and a crash can lose it",
    ),
)

_EXIT_LOSES = 'with durability="exit" a crash loses all that happened since the run last stopped'

GRAPH_EXIT = (
    *_GRAPH,
    Promise(Cause.RAN_AHEAD, "documented", _DURABILITY, _EXIT_LOSES),
    Promise(Cause.ANSWER_LOST, "documented", _DURABILITY, _EXIT_LOSES),
)

# There is no promise about running ahead here. The docs define "sync" in terms of graph steps, and
# a whole entrypoint is a single graph step.
FUNCTIONAL = (
    *_INTERRUPTS,
    Promise(
        Cause.FINISHED_STEP_RERAN,
        "broken",
        f"{_DOCS}/functional-api#determinism",
        "a resumed run looks up the results of finished tasks and subgraphs and does not redo them",
    ),
)
