"""Picks the driver for a variant. Workers import this module once, before they are forked."""

import sys
from typing import Any

from crewai.memory.storage.factory import set_memory_storage_factory

from resume_conform.adapters.crewai.crews import CheckpointedCrew
from resume_conform.adapters.crewai.flow_classes import main_flow
from resume_conform.adapters.crewai.flows import CheckpointedFlow, PersistedFlow
from resume_conform.adapters.crewai.preload import preload
from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.plan import Plan

# CrewAI serialises a checkpoint while other threads add to it. If Python switches threads just
# then, pydantic panics and the run fails, in any scenario and in its control. With an interval
# longer than any trial, a thread gives way only when it blocks.
SWITCH_INTERVAL_SECONDS = 600.0

preload()


def create(setup: Setup) -> Driver:
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    set_memory_storage_factory(_no_memory)
    match setup.variant:
        case "flow":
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


def _no_memory(spec: str) -> Any:
    """Every flow opens a vector store, which no step uses. LanceDB is slow and not fork-safe."""
    return object()
