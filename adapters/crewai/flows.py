"""Drivers for flows: one that recovers from checkpoints, and one that relies on `@persist`."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import cast

from crewai.events import crewai_event_bus
from crewai.events.types.flow_events import FlowFinishedEvent
from crewai.flow import HumanFeedbackPending
from crewai.flow.persistence import SQLiteFlowPersistence, persist
from crewai.flow.persistence.factory import set_flow_persistence_factory

from resume_conform.adapters.crewai.checkpoints import Checkpoints, Entity, has_table
from resume_conform.adapters.crewai.flow_classes import (
    HOST,
    RUN,
    TrailFlow,
    compile_flow,
    main_flow,
)
from resume_conform.adapters.driver import Answer, Outcome, Pause, Setup, Stored
from resume_conform.adapters.plan import Loop, Nested, Plan


class _FlowDriver:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        HOST.bodies, HOST.run_child = setup.bodies, self._run_child
        self._database = setup.store / "flows.db"
        self._final_trail: Sequence[object] | None = None
        # A flow restored from a checkpoint is built without arguments, so the default store is
        # the only one that can take its pause.
        set_flow_persistence_factory(lambda: SQLiteFlowPersistence(str(self._database)))
        crewai_event_bus.on(FlowFinishedEvent)(self._on_finished)

    def flush(self) -> None:
        crewai_event_bus.flush(timeout=None)

    @cached_property
    def _flow(self) -> type[TrailFlow]:
        return self._compile(RUN, self._setup.plan)

    def _compile(self, name: str, plan: Plan) -> type[TrailFlow]:
        return main_flow(plan) if name == RUN else compile_flow(name, plan)

    def _run_child(self, nested: Nested) -> TrailFlow:
        raise NotImplementedError

    def _on_finished(self, source: object, event: FlowFinishedEvent) -> None:
        # kickoff(from_checkpoint=) runs an instance that its caller never sees.
        if event.flow_name == RUN:
            self._final_trail = dict(event.state)["trail"]

    def _outcome(self, result: object, checkpoint: str | None = None) -> Outcome:
        if isinstance(result, HumanFeedbackPending):
            address = {"flow_id": result.context.flow_id, "checkpoint": checkpoint}
            return Outcome("paused", pauses=[Pause(result.context.message, address)])
        return Outcome("done", self._final_trail)

    def _answer_on_branch(self, result: object, answer: Answer) -> Outcome:
        """A branch has an id of its own, and asks its question again."""
        if isinstance(result, HumanFeedbackPending):
            result = self._flow.from_pending(result.context.flow_id).resume(answer.value)
        return self._outcome(result)


class CheckpointedFlow(_FlowDriver):
    def __init__(self, setup: Setup, on_events: Sequence[str]) -> None:
        super().__init__(setup)
        self._checkpoints = Checkpoints(setup, on_events)

    def start(self) -> Outcome:
        flow = self._flow(checkpoint=self._checkpoints.config())
        return self._with_checkpoint(flow.kickoff(inputs={"id": RUN}))

    def recover(self) -> Outcome:
        newest = self._checkpoints.newest()
        if newest is None:
            return Outcome("refused", detail="there is no checkpoint to restore")
        config = self._checkpoints.config(restore_from=newest)
        return self._with_checkpoint(self._flow().kickoff(from_checkpoint=config))

    def answer(self, answer: Answer) -> Outcome:
        flow_id = answer.pause.address["flow_id"]
        flow = self._flow.from_pending(flow_id, checkpoint=self._checkpoints.config())
        return self._with_checkpoint(flow.resume(answer.value))

    def fork(self, answer: Answer) -> Outcome:
        config = self._checkpoints.config(restore_from=answer.pause.address["checkpoint"])
        return self._answer_on_branch(self._flow.fork(config, branch="fork").kickoff(), answer)

    def inspect(self) -> Stored:
        return self._checkpoints.inspect(self._read)

    def _run_child(self, nested: Nested) -> TrailFlow:
        child = self._compile(nested.name, nested.plan)(checkpoint=self._checkpoints.config())
        child.kickoff()
        return child

    def _with_checkpoint(self, result: object) -> Outcome:
        """A pause's address includes the checkpoint before it, which is where a fork starts."""
        paused = isinstance(result, HumanFeedbackPending)
        return self._outcome(result, self._checkpoints.newest() if paused else None)

    def _read(self, flows: list[Entity]) -> Stored:
        """A checkpoint holds every flow of its process: sub-workflows, and restored copies too."""
        trails = [(flow["checkpoint_state"] or {}).get("trail", ()) for flow in flows]
        return Stored(
            exists=True,
            trail=list(dict.fromkeys(token for trail in trails for token in trail)),
            finished=sorted({name for flow in flows for name in self._finished(flow)}),
        )

    def _finished(self, flow: Entity) -> Iterator[str]:
        """A checkpoint is taken late, so its state may hold the token of an unfinished step."""
        loops = {shape.name for shape in self._setup.plan if isinstance(shape, Loop)}
        yield from set(flow["checkpoint_completed_methods"] or ()) - loops
        for loop in loops:
            turns = (flow["checkpoint_method_counts"] or {}).get(loop, 0)
            yield from (f"{loop}{turn + 1}" for turn in range(turns))


class PersistedFlow(_FlowDriver):
    def start(self) -> Outcome:
        return self._outcome(self._flow().kickoff(inputs={"id": RUN}))

    recover = start

    def answer(self, answer: Answer) -> Outcome:
        flow = self._flow.from_pending(answer.pause.address["flow_id"])
        return self._outcome(flow.resume(answer.value))

    def fork(self, answer: Answer) -> Outcome:
        return self._answer_on_branch(self._flow().kickoff(restore_from_state_id=RUN), answer)

    def inspect(self) -> Stored:
        if not self._database.exists():
            return Stored(exists=False)
        with closing(sqlite3.connect(self._database)) as database:
            if not has_table(database, "flow_states"):
                return Stored(exists=False)
        # The constructor would create the tables.
        store = SQLiteFlowPersistence.model_construct(db_path=str(self._database))
        children = [shape.name for shape in self._setup.plan if isinstance(shape, Nested)]
        states = [state for name in (RUN, *children) if (state := store.load_state(name))]
        tokens = dict.fromkeys(token for state in states for token in state["trail"])
        return Stored(exists=bool(states), trail=list(tokens))

    def _compile(self, name: str, plan: Plan) -> type[TrailFlow]:
        flow = super()._compile(name, plan)
        return cast("type[TrailFlow]", persist()(flow))

    def _run_child(self, nested: Nested) -> TrailFlow:
        child = self._compile(nested.name, nested.plan)()
        child.kickoff(inputs={"id": nested.name})
        return child
