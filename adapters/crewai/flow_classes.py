"""Compiles a plan to a Flow class, with the decorators that one would write by hand."""

import functools
from collections.abc import Callable
from typing import Any

from crewai.flow import HumanFeedbackPending, PendingFeedbackContext, human_feedback
from crewai.flow.flow import Flow, FlowState, and_, listen, or_, router, start

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Shape, Step

RUN = "run"
"""The flow's id and the name of its class. A sub-workflow goes by its own name."""


class State(FlowState):
    trail: list[str] = []  # noqa: RUF012 - pydantic copies the default


class TrailFlow(Flow[State]):
    """The base of every compiled flow."""


class Park:
    """The feedback provider that pauses a flow until `resume` is called."""

    def request_feedback(self, context: PendingFeedbackContext, flow: Flow[Any]) -> str:
        raise HumanFeedbackPending(context=context)


class Host:
    """What a flow's methods call. The driver fills it in, later than a class may be compiled."""

    bodies: Bodies
    run_child: Callable[[Nested], TrailFlow]
    """Runs a sub-workflow to its end and returns its flow."""


HOST = Host()

Method = Callable[..., Any]
"""Its first parameter must be named `self`: CrewAI passes a result to any other."""


def compile_flow(name: str, plan: Plan) -> type[TrailFlow]:
    methods: dict[str, Method] = {}

    def define(name: str, method: Method, *decorators: Callable[[Any], Any]) -> str:
        method.__name__ = method.__qualname__ = name
        for decorate in decorators:
            method = decorate(method)
        methods[name] = method
        return name

    def add(shape: Shape, trigger: Any) -> Any:
        """Define a shape's methods to follow `trigger`. Return what the next shape follows."""
        match shape:
            case Step():
                follows = start() if trigger is None else listen(trigger)
                return define(shape.name, _step(shape), follows)
            case Approval(asks=(ask,), before=before):
                # The pause comes when a method returns, and the answer goes to its listener.
                asked = define(
                    before.name if before else f"ask_{ask}",
                    _step(before) if before else lambda self: ask,
                    human_feedback(message=ask, provider=Park()),
                    listen(trigger),
                )
                return define(shape.name, _act(shape), listen(asked))
            case Parallel():
                return and_(*(add(step, trigger) for step in shape.steps))
            case Loop():
                again, done = f"{shape.name}_again", f"{shape.name}_done"
                turn = define(shape.name, _step(shape), listen(or_(trigger, again)))
                define(
                    f"after_{shape.name}",
                    lambda self: again if shape.goes_on(self.state.trail) else done,
                    router(turn),
                )
                return done
            case Branch():
                # A label that is also a method's name would make that method trigger itself.
                define(shape.name, lambda self: f"to_{HOST.bodies.route(shape)}", router(trigger))
                return or_(*(add(arm, f"to_{arm.name}") for arm in shape.arms))
            case Nested():
                return define(
                    shape.name,
                    lambda self: self.state.trail.extend(HOST.run_child(shape).state.trail),
                    listen(trigger),
                )
        raise NotImplementedError(f"a flow cannot express {shape}")

    trigger = None
    for shape in plan:
        trigger = add(shape, trigger)
    return type(name, (TrailFlow,), {"__module__": __name__, **methods})


@functools.cache
def main_flow(plan: Plan) -> type[TrailFlow]:
    """Defining the class is a third of a trial. An application does that at import, and so once."""
    return compile_flow(RUN, plan)


def _step(step: Step | Loop) -> Method:
    takes_output = isinstance(step, Step) and step.takes_output

    def method(self: TrailFlow, result: object = None) -> str:
        trail, output = self.state.trail, result if takes_output else None
        return HOST.bodies.run(step, list(trail), output=output, write=trail.append)

    return method


def _act(gate: Approval) -> Method:
    def method(self: TrailFlow, result: object) -> str:
        # Whatever arrives in place of a HumanFeedbackResult is passed on as the answer.
        answers = {gate.asks[0]: getattr(result, "feedback", result)}
        trail = self.state.trail
        return HOST.bodies.run(gate, list(trail), answers=answers, write=trail.append)

    return method
