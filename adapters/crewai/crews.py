"""The driver for crews. Each step is a task, and its body runs as the agent's LLM call."""

from collections.abc import Callable, Iterator
from typing import Any

from crewai import Agent, BaseLLM, Crew, CrewOutput, Task
from crewai.events import crewai_event_bus
from crewai.utilities.formatter import DIVIDERS
from pydantic import PrivateAttr

from resume_conform.adapters.crewai.checkpoints import Checkpoints, Entity
from resume_conform.adapters.driver import Answer, Outcome, Setup, Stored
from resume_conform.adapters.plan import Parallel, Plan, Step


class ScriptedLLM(BaseLLM):
    _perform: Callable[[Task], str] = PrivateAttr()

    def call(self, *args: Any, **kwargs: Any) -> str:
        return f"Final Answer: {self._perform(kwargs['from_task'])}"

    def supports_function_calling(self) -> bool:
        return False


class CheckpointedCrew:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._steps = {step.name: step for step, _ in _tasks_of(setup.plan)}
        self._checkpoints = Checkpoints(setup, ["task_completed"])

    def start(self) -> Outcome:
        tasks = [self._task(step, parallel) for step, parallel in _tasks_of(self._setup.plan)]
        agents = [task.agent for task in tasks if task.agent]
        crew = Crew(agents=agents, tasks=tasks, checkpoint=self._checkpoints.config())
        return _outcome(crew.kickoff())

    def recover(self) -> Outcome:
        newest = self._checkpoints.newest()
        if newest is None:
            return Outcome("refused", detail="there is no checkpoint to restore")
        crew = Crew.from_checkpoint(self._checkpoints.config(restore_from=newest))
        # A checkpoint turns a custom LLM into a client for a hosted one, which must not be called.
        for agent in crew.agents:
            agent.llm = self._llm()
            if agent.agent_executor is not None:
                agent.agent_executor.llm = agent.llm  # type: ignore[attr-defined]
        return _outcome(crew.kickoff())

    def answer(self, answer: Answer) -> Outcome:
        raise NotImplementedError("a crew does not pause")

    def inspect(self) -> Stored:
        return self._checkpoints.inspect(_read)

    def flush(self) -> None:
        crewai_event_bus.flush(timeout=None)

    def _task(self, step: Step, parallel: bool) -> Task:
        agent = Agent(
            role=step.name,
            goal="Do the step.",
            backstory="A step of a workflow.",
            llm=self._llm(),
            # By default an agent tries a failed task again, and the error never ends the run.
            max_retry_limit=0,
        )
        return Task(
            name=step.name,
            description=f"Do {step.name}.",
            expected_output="A token.",
            agent=agent,
            async_execution=parallel,
        )

    def _llm(self) -> ScriptedLLM:
        llm = ScriptedLLM(model="scripted")
        llm._perform = self._perform
        return llm

    def _perform(self, task: Task) -> str:
        """A task's context, the outputs of the tasks before it, stands for the state."""
        step = self._steps[str(task.name)]
        trail = task.prompt_context.split(DIVIDERS) if task.prompt_context else []
        output = trail[-1] if trail and step.takes_output else None
        return self._setup.bodies.run(step, trail, output=output)


def _tasks_of(plan: Plan) -> Iterator[tuple[Step, bool]]:
    """Each step, and whether it runs beside others."""
    for shape in plan:
        match shape:
            case Step():
                yield shape, False
            case Parallel():
                yield from ((step, True) for step in shape.steps)
            case _:
                raise NotImplementedError(f"a crew has no {type(shape).__name__}")


def _outcome(result: object) -> Outcome:
    assert isinstance(result, CrewOutput)
    return Outcome("done", [output.raw for output in result.tasks_output])


def _read(entities: list[Entity]) -> Stored:
    tasks = [task for crew in entities if crew["entity_type"] == "crew" for task in crew["tasks"]]
    return Stored(exists=True, trail=[task["output"]["raw"] for task in tasks if task["output"]])
