"""The application around a team: load the saved state, run a turn, save, and so on."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from autogen_agentchat.teams import BaseGroupChat

from resume_conform.adapters.autogen.teams import TEAMS
from resume_conform.adapters.autogen.thread import PAUSE, thread_in, trail_of
from resume_conform.adapters.driver import Answer, Outcome, Pause, Setup, Stored
from resume_conform.adapters.snapshots import Snapshots

_TASK = "begin"
_LATEST = "latest"


@dataclass(frozen=True)
class _Stop:
    """A stopped team. Its state does not say why it stopped, so the reason is saved beside it."""

    state: dict[str, Any]
    reason: str

    @property
    def is_between_turns(self) -> bool:
        return self.reason.startswith("Maximum number of turns")

    @property
    def pause(self) -> Pause | None:
        """The handoff that stopped the team. Its address is the name of a snapshot."""
        if not self.reason.startswith("Handoff to"):
            return None
        thread = thread_in(self.state)
        return Pause(thread[-1]["metadata"][PAUSE], address=f"pause-{len(thread)}")

    def outcome(self) -> Outcome:
        if pause := self.pause:
            return Outcome("paused", pauses=(pause,), detail=self.reason)
        return Outcome("done", trail=trail_of(thread_in(self.state)), detail=self.reason)


class TeamDriver:
    """Builds a new team for each call, as a stateless endpoint does."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._snapshots = Snapshots(setup.store)

    async def start(self) -> Outcome:
        return await self._run(self._load(_LATEST), _TASK)

    async def recover(self) -> Outcome:
        stop = self._load(_LATEST)
        if stop is None:
            return Outcome("refused", detail="no state has been saved")
        return await self._run(stop, None) if stop.is_between_turns else stop.outcome()

    async def answer(self, answer: Answer) -> Outcome:
        stop = self._load(answer.pause.address if answer.by_address else _LATEST)
        if stop is None:
            return Outcome("refused", detail="no state has been saved")
        return await self._run(stop, answer.value)

    async def inspect(self) -> Stored:
        stop = self._load(_LATEST)
        if stop is None:
            return Stored(exists=False)
        trail = trail_of(thread_in(stop.state))
        team = self._new_team()
        try:
            await team.load_state(stop.state)
        except (TypeError, ValueError) as complaint:
            return Stored(exists=True, trail=trail, damage=str(complaint))
        return Stored(exists=True, trail=trail)

    async def _run(self, stop: _Stop | None, task: str | None) -> Outcome:
        team = self._new_team()
        if stop:
            await team.load_state(stop.state)
        stop = await self._take_turn(team, task)
        while stop.is_between_turns:
            stop = await self._take_turn(team, None)
        return stop.outcome()

    async def _take_turn(self, team: BaseGroupChat, task: str | None) -> _Stop:
        result = await team.run(task=task)
        stop = _Stop(dict(await team.save_state()), result.stop_reason or "")
        # Some releases leave datetimes in the state. They load again from strings.
        data = json.dumps(asdict(stop), default=str).encode()
        if pause := stop.pause:
            self._snapshots.save(data, pause.address)
        self._snapshots.save(data, _LATEST)
        return stop

    def _new_team(self) -> BaseGroupChat:
        return TEAMS[self._setup.variant](self._setup.plan, self._setup.bodies)

    def _load(self, name: str) -> _Stop | None:
        data = self._snapshots.load(name)
        return None if data is None else _Stop(**json.loads(data))
