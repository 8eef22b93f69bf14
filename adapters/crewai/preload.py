"""Work that CrewAI puts off until first use, done once so that no forked worker repeats it."""

from importlib import import_module
from importlib.util import find_spec

from crewai import Agent
from crewai.events.types import agent_events
from crewai.events.types.flow_events import MethodExecutionFinishedEvent
from crewai.events.utils.console_formatter import ConsoleFormatter
from crewai.state import CheckpointConfig
from crewai.state.event_record import EventRecord

# Not every supported release has all of these.
LAZY_MODULES = (
    "crewai.hooks.contexts",
    "crewai.llms.cache",
    "crewai.skills.tool",
    "crewai.state.provider.utils",
)


def preload() -> None:
    """Emits no event, so it starts no thread."""
    for module in LAZY_MODULES:
        if find_spec(module):
            import_module(module)
    agent_events.AgentExecutionStartedEvent.model_rebuild()
    agent_events.AgentExecutionCompletedEvent.model_rebuild()

    # An agent's executor is itself a flow.
    Agent.model_fields["executor_class"].default.flow_definition()

    # The first config registers the checkpoint listener for every type of event.
    CheckpointConfig()

    # On first use pydantic's serialiser lets other threads in, halfway through a checkpoint.
    record = EventRecord()
    record.add(MethodExecutionFinishedEvent(flow_name="", method_name="", state={}))
    EventRecord.model_validate(record.model_dump(mode="json"))

    # Flows print panels, and the first one loads the tables of emoji and character widths.
    formatter = ConsoleFormatter()
    with formatter.console.capture():
        formatter.handle_flow_created("", "")
