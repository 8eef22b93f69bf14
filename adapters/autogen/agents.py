"""The shapes of a plan as chat agents. None of them needs a model."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, HandoffMessage, TextMessage
from autogen_core import CancellationToken

from resume_conform.adapters.autogen.thread import (
    AGAIN,
    ENOUGH,
    PAUSE,
    STEP,
    USER,
    Dumped,
    trail_of,
)
from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Step


class ScriptedAgent(BaseChatAgent):
    """Keeps what it has heard and said, because a team passes an agent only the new messages."""

    def __init__(self, name: str, bodies: Bodies) -> None:
        super().__init__(name, description=name)
        self._bodies = bodies
        self._history: list[Dumped] = []

    @abstractmethod
    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage: ...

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
        return TextMessage(source=self.name, content=token, metadata={STEP: self.name})


class StepAgent(ScriptedAgent):
    def __init__(self, step: Step, bodies: Bodies) -> None:
        super().__init__(step.name, bodies)
        self._step = step

    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage:
        output = history[-1]["content"] if self._step.takes_output and history else None
        return self._publish(await self._bodies.arun(self._step, trail_of(history), output=output))


class AskingAgent(ScriptedAgent):
    """The first half of a gate: hands off to the user, which stops the team."""

    def __init__(self, gate: Approval, bodies: Bodies) -> None:
        super().__init__(f"ask_before_{gate.name}", bodies)
        (self._ask,) = gate.asks
        self._before = gate.before

    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage:
        content, metadata = f"{self._ask}?", {PAUSE: self._ask}
        if self._before:
            content = await self._bodies.arun(self._before, trail_of(history))
            metadata[STEP] = self._before.name
        return HandoffMessage(source=self.name, target=USER, content=content, metadata=metadata)


class GatedAgent(ScriptedAgent):
    """The second half of a gate: acts on what the user has just said."""

    def __init__(self, gate: Approval, bodies: Bodies) -> None:
        super().__init__(gate.name, bodies)
        self._gate = gate

    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage:
        answer = history[-1]["content"] if history and history[-1]["source"] == USER else None
        answers = dict.fromkeys(self._gate.asks, answer)
        token = await self._bodies.arun(self._gate, trail_of(history), answers=answers)
        return self._publish(token)


class LoopAgent(ScriptedAgent):
    def __init__(self, loop: Loop, bodies: Bodies) -> None:
        super().__init__(loop.name, bodies)
        self._loop = loop

    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage:
        trail = trail_of(history)
        token = await self._bodies.arun(self._loop, trail)
        return self._publish(token + (AGAIN if self._loop.goes_on([*trail, token]) else ENOUGH))


class RouterAgent(ScriptedAgent):
    def __init__(self, branch: Branch, bodies: Bodies) -> None:
        super().__init__(branch.name, bodies)
        self._branch = branch

    async def reply(self, history: Sequence[Dumped]) -> BaseChatMessage:
        return TextMessage(
            source=self.name, content=self.cue(await self._bodies.aroute(self._branch))
        )

    @staticmethod
    def cue(arm: str) -> str:
        """Conditions match substrings. The brackets keep one name from matching another."""
        return f"[{arm}]"


def agents_in_turn(shape: Step | Approval, bodies: Bodies) -> list[ScriptedAgent]:
    if isinstance(shape, Approval):
        return [AskingAgent(shape, bodies), GatedAgent(shape, bodies)]
    return [StepAgent(shape, bodies)]
