"""Work that the SDK puts off until first use, done once so that no forked worker repeats it."""

from agents.tracing import set_trace_provider
from agents.tracing.provider import DefaultTraceProvider
from openai.types import responses, shared
from openai.types.responses import response_usage

# The client library builds a model's schema when the first instance is made.
_DEFERRED_MODELS = (
    responses.Response,
    responses.ResponseCompletedEvent,
    responses.ResponseContentPartAddedEvent,
    responses.ResponseContentPartDoneEvent,
    responses.ResponseCreatedEvent,
    responses.ResponseFunctionCallArgumentsDeltaEvent,
    responses.ResponseFunctionCallArgumentsDoneEvent,
    responses.ResponseFunctionToolCall,
    responses.ResponseInProgressEvent,
    responses.ResponseOutputItemAddedEvent,
    responses.ResponseOutputItemDoneEvent,
    responses.ResponseOutputMessage,
    responses.ResponseOutputText,
    responses.ResponseTextDeltaEvent,
    responses.ResponseTextDoneEvent,
    responses.ResponseUsage,
    response_usage.InputTokensDetails,
    response_usage.OutputTokensDetails,
    shared.Reasoning,
)


def preload() -> None:
    # Left to itself, the first run sets up the exporter and its HTTP client, even with tracing off.
    set_trace_provider(DefaultTraceProvider())
    for model in _DEFERRED_MODELS:
        model.model_rebuild()
