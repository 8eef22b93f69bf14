"""A model that follows a plan. It keeps nothing, and works out each reply from the transcript."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai.types import Content, FunctionCall, Part
from pydantic import SkipValidation

from resume_conform.adapters.google_adk.messages import REQUEST
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step

WAITING = {"status": "waiting for an answer"}
"""What a tool returns when it has asked for a confirmation."""

Results = dict[str, list[Any]]
"""For each tool, what its calls have returned."""


class ScriptedModel(BaseLlm):
    model: str = "scripted"
    plan: SkipValidation[Plan]

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield LlmResponse(content=Content(role="model", parts=self._reply(llm_request)))

    def _reply(self, request: LlmRequest) -> list[Part]:
        results = _results(request.contents)
        previous = None
        for shape in self.plan:
            if calls := _calls_left(shape, results, previous):
                return [Part(function_call=call) for call in calls]
            if isinstance(shape, Approval) and results[shape.name][-1] == WAITING:
                return [Part(text="Waiting for an answer.")]
            if isinstance(shape, Step | Approval | Loop):
                previous = results[shape.name][-1]
        if "finish_task" in request.tools_dict:
            return [Part(function_call=FunctionCall(name="finish_task", args={"result": "Done."}))]
        return [Part(text="Done.")]


def _results(transcript: Sequence[Content]) -> Results:
    """Collect the tools' results since the user last asked for the whole plan."""
    results: Results = {}
    for content in transcript:
        for part in content.parts or ():
            if part.text == REQUEST:
                results = {}
            elif (reply := part.function_response) and reply.name and reply.response is not None:
                result = reply.response.get("result", reply.response)
                results.setdefault(reply.name, []).append(result)
    return results


def _calls_left(shape: Shape, results: Results, previous: object) -> list[FunctionCall]:
    arguments: dict[str, object] = {}
    match shape:
        case Loop(name, turns):
            return [FunctionCall(name=name, args={})] if len(results.get(name, ())) < turns else []
        case Parallel(steps):
            names = [step.name for step in steps]
        case Branch(name) if name in results:
            names = [results[name][-1]]
        case Step(name, takes_output=True):
            names, arguments = [name], {"output": previous}
        case Nested(name):
            names, arguments = [name], {"request": "Do your part."}
        case _:
            names = [shape.name]
    return [FunctionCall(name=name, args=arguments) for name in names if name not in results]
