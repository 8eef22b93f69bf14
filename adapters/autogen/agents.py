"""The shapes of a plan as chat agents. None of them needs a model."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_core import CancellationToken

from resume_conform.adapters.autogen import thread
from resume_conform.adapters.common import output_for
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Step

S = TypeVar("S", bound=Step | Approval | Loop | Branch)
History = list[thread.Dumped]


class ScriptedAgent(BaseChatAgent, Generic[S]):
    """Keeps what it has heard and said, because a team passes an agent only the new messages."""

    name_prefix = ""

    def __init__(self, shape: S, bodies: Bodies) -> None:
        name = self.name_prefix + shape.name
        super().__init__(name, description=name)
        self._shape = shape
        self._bodies = bodies
        self._history: History = []

    @abstractmethod
    async def reply(self, history: History) -> BaseChatMessage: ...

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage, HandoffMessage)

    async def on_messages(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> Response:
        history = [*self._history, *(message.dump() for message in messages)]
        reply = await self.reply(history)
        self._history = [*history, reply.dump()]
        return Response(chat_message=reply)

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        self._history = []

    async def save_state(self) -> Mapping[str, Any]:
        return {"history": self._history}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._history = list(state["history"])

    def _publish(self, token: str) -> TextMessage:
        return TextMessage(source=self.name, content=token, metadata={thread.STEP: self.name})


class StepAgent(ScriptedAgent[Step]):
    async def reply(self, history: History) -> BaseChatMessage:
        trail = thread.trail_of(history)
        output = output_for(self._shape, trail)
        return self._publish(await self._bodies.arun(self._shape, trail, output=output))


class AskingAgent(ScriptedAgent[Approval]):
    """The first half of an approval: hands off to the user, which stops the team."""

    name_prefix = "_ask_before_"  # No name in a plan begins with an underscore.

    async def reply(self, history: History) -> BaseChatMessage:
        (ask,) = self._shape.asks
        text, metadata = f"{ask}?", {thread.PAUSE: ask}
        if before := self._shape.before:
            text = await self._bodies.arun(before, thread.trail_of(history))
            metadata[thread.STEP] = before.name
        return HandoffMessage(source=self.name, target=thread.USER, content=text, metadata=metadata)


class ActingAgent(ScriptedAgent[Approval]):
    """The second half of an approval: acts on what the user has just said."""

    async def reply(self, history: History) -> BaseChatMessage:
        answered = history and history[-1]["source"] == thread.USER
        answers = dict.fromkeys(self._shape.asks, history[-1]["content"] if answered else None)
        token = await self._bodies.arun(self._shape, thread.trail_of(history), answers=answers)
        return self._publish(token)


class LoopAgent(ScriptedAgent[Loop]):
    async def reply(self, history: History) -> BaseChatMessage:
        trail = thread.trail_of(history)
        token = await self._bodies.arun(self._shape, trail)
        cue = thread.AGAIN if self._shape.goes_on([*trail, token]) else thread.ENOUGH
        return self._publish(token + cue)


class RouterAgent(ScriptedAgent[Branch]):
    async def reply(self, history: History) -> BaseChatMessage:
        arm = await self._bodies.aroute(self._shape)
        return TextMessage(source=self.name, content=thread.cue_for(arm))
