"""A model that follows a plan. It remembers nothing: each reply follows from the transcript."""

import json
import secrets
from collections.abc import Sequence

from agents.items import TResponseOutputItem
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.openai_agents.transcript import Transcript
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step

MAX_TURNS = 30

CONFIRM = "confirm"
"""The tool that a gate with several pauses calls once for each."""

Reply = Sequence[TResponseOutputItem]


def after_decision(gate: Approval) -> str:
    """The tool that acts on answers which the model has read: a rejected tool never runs."""
    return f"{gate.name}_as_decided"


def scripted_model(plan: Plan, bodies: Bodies) -> ScriptedModel:
    async def respond(call: ModelCall) -> Reply:
        transcript = Transcript(call.input)
        for shape in plan:
            if isinstance(shape, Branch):
                return [_call(f"transfer_to_{await bodies.aroute(shape)}")]
            if calls := _calls_left(shape, transcript):
                return calls
        return [assistant_message(json.dumps({"tokens": transcript.trail}))]

    # The script is a queue. With equal entries, it does not matter how many a process has used.
    return ScriptedModel([ModelStep.respond(respond)] * MAX_TURNS)


def _calls_left(shape: Shape, transcript: Transcript) -> Reply:
    trail = transcript.trail
    match shape:
        case Step(name, takes_output) if not transcript.of(name):
            output = trail[-1] if takes_output and trail else None
            return [_call(name, trail=trail, output=output)]
        case Approval():
            return _gate_calls_left(shape, transcript)
        case Parallel(steps):
            return [call for step in steps for call in _calls_left(step, transcript)]
        case Loop(name) if shape.goes_on(trail):
            return [_call(name, trail=trail, output=None)]
        case Nested(name) if not transcript.of(name):
            return [_call(name, input="begin")]
    return []


def _gate_calls_left(gate: Approval, transcript: Transcript) -> Reply:
    before = _calls_left(gate.before, transcript) if gate.before else []
    tool = gate.name if len(gate.asks) == 1 else CONFIRM
    decided = {exchange.arguments["ask"]: exchange for exchange in transcript.of(tool)}
    asks = [_call(tool, ask=ask, trail=transcript.trail) for ask in gate.asks if ask not in decided]
    if before or asks:
        return [*before, *asks]
    ran_when_approved = any(not exchange.is_rejected for exchange in transcript.of(gate.name))
    if ran_when_approved or transcript.of(after_decision(gate)):
        return []
    answers = [decided[ask].answer for ask in gate.asks]
    return [_call(after_decision(gate), trail=transcript.trail, answers=answers)]


def _call(tool: str, **arguments: object) -> TResponseOutputItem:
    # As from a real model. The SDK knows a call by its id, so a fixed one could hide a repeat.
    return function_call(tool, arguments, call_id=f"call_{secrets.token_hex(6)}")
