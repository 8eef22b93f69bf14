"""Picks the driver for a variant. Workers import this module once, before they are forked."""

import sys
from typing import Any

from crewai import Agent
from crewai.events.types import agent_events
from crewai.events.types.flow_events import MethodExecutionFinishedEvent
from crewai.events.utils.console_formatter import ConsoleFormatter
from crewai.memory.storage.factory import set_memory_storage_factory
from crewai.state import CheckpointConfig
from crewai.state.event_record import EventRecord

from resume_conform.adapters.common import preimport
from resume_conform.adapters.crewai.crews import CheckpointedCrew
from resume_conform.adapters.crewai.flow_classes import main_flow
from resume_conform.adapters.crewai.flows import CheckpointedFlow, PersistedFlow
from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.plan import Plan

# CrewAI serialises a checkpoint while other threads add to it. If Python switches threads just
# then, pydantic panics and the run fails, in any scenario and in its control. With an interval
# longer than any trial, a thread gives way only when it blocks.
SWITCH_INTERVAL_SECONDS = 600.0


def create(setup: Setup) -> Driver:
    if setup.variant != "flow-defaults":
        _prevent_panics()
    set_memory_storage_factory(_no_memory)
    match setup.variant:
        case "flow" | "flow-defaults":
            return CheckpointedFlow(setup, ["method_execution_finished"])
        case "flow-all-events":
            return CheckpointedFlow(setup, ["*"])
        case "flow-persist":
            return PersistedFlow(setup)
        case "crew":
            return CheckpointedCrew(setup)
    raise ValueError(f"unknown variant {setup.variant!r}")


def precompile(plan: Plan) -> None:
    main_flow(plan)


def _prevent_panics() -> None:
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    # On first use pydantic's serialiser lets other threads run, halfway through a checkpoint.
    record = EventRecord()
    record.add(MethodExecutionFinishedEvent(flow_name="", method_name="", state={}))
    EventRecord.model_validate(record.model_dump(mode="json"))


def _no_memory(spec: str) -> Any:
    """Replace the vector store that every flow opens. LanceDB is slow and not fork-safe."""
    return object()


def _preload() -> None:
    """Do once what CrewAI puts off until first use. It emits no event, so it starts no thread."""
    preimport("crewai.hooks.contexts", "crewai.llms.cache")
    preimport("crewai.skills.tool", "crewai.state.provider.utils")
    agent_events.AgentExecutionStartedEvent.model_rebuild()
    agent_events.AgentExecutionCompletedEvent.model_rebuild()

    # An agent's executor is itself a flow, whose definition is built on first use.
    Agent.model_fields["executor_class"].default.flow_definition()

    # The first config registers the checkpoint listener for every type of event.
    CheckpointConfig()

    # Flows print panels, and the first one loads the tables of emoji and character widths.
    formatter = ConsoleFormatter()
    with formatter.console.capture():
        formatter.handle_flow_created("", "")


_preload()
