"""Translates between the harness's answers and outcomes and LangGraph's inputs and results."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from resume_conform.adapters.driver import Answer, Outcome, Pause
from resume_conform.adapters.langgraph.checkpoints import THREAD

# A wrong key must look like an interrupt id, or LangGraph takes the whole map as a plain answer.
_UNKNOWN_ID = "0" * 32


def command(answer: Answer, by_id: bool) -> Command[Any]:
    if not by_id:
        return Command(resume=answer.value)
    key = _UNKNOWN_ID if answer.wrong_key else answer.pause.address["interrupt"]
    return Command(resume={key: answer.value})


def paused_at(pause: Pause) -> RunnableConfig:
    return {"configurable": dict(pause.address["checkpoint"])}


def destination(answer: Answer) -> RunnableConfig:
    return paused_at(answer.pause) if answer.by_address else THREAD


def is_paused(result: dict[str, Any] | None) -> bool:
    return result is not None and bool(result.get("__interrupt__"))


def paused(result: dict[str, Any], checkpoint: RunnableConfig) -> Outcome:
    # An interrupt inside a task is reported for the task and again for its entrypoint.
    names = {interrupt.id: interrupt.value for interrupt in result["__interrupt__"]}
    pauses = [
        Pause(name, {"interrupt": key, "checkpoint": checkpoint["configurable"]})
        for key, name in names.items()
    ]
    return Outcome("paused", pauses=pauses)


def ended(result: dict[str, Any] | None) -> Outcome:
    if result is None:
        return Outcome("refused", detail="the call returned None")
    return Outcome("done", trail=result["trail"])
