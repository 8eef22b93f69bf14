"""Compiles a plan to a Flow class, with the decorators that one would write by hand."""

from collections.abc import Callable
from typing import Any

from crewai.flow import HumanFeedbackPending, PendingFeedbackContext, human_feedback
from crewai.flow.flow import Flow, FlowState, and_, listen, or_, router, start

from resume_conform.adapters.driver import Bodies
from resume_conform.adapters.plan import Branch, Gate, Loop, Nested, Parallel, Plan, Shape, Step


class State(FlowState):
    trail: list[str] = []  # noqa: RUF012 - pydantic copies the default


class TrailFlow(Flow[State]):
    """The base of every compiled flow."""


class Park:
    """The feedback provider that pauses a flow until `resume` is called."""

    def request_feedback(self, context: PendingFeedbackContext, flow: Flow[Any]) -> str:
        raise HumanFeedbackPending(context=context)


RunChild = Callable[[Nested], TrailFlow]
"""Runs a sub-workflow to its end and returns its flow."""

Method = Callable[..., Any]


def compile_flow(name: str, plan: Plan, bodies: Bodies, run_child: RunChild) -> type[TrailFlow]:
    methods = _Methods(bodies, run_child)
    trigger = None
    for shape in plan:
        trigger = methods.add(shape, trigger)
    return type(name, (TrailFlow,), {"__module__": __name__, **methods.by_name})


def asking_method(gate: Gate) -> str:
    """The method that pauses. A gate is two methods, as the answer goes to a listener."""
    return gate.before.name if gate.before else f"ask_{gate.name}"


class _Methods:
    def __init__(self, bodies: Bodies, run_child: RunChild) -> None:
        self._bodies = bodies
        self._run_child = run_child
        self.by_name: dict[str, Any] = {}

    def add(self, shape: Shape, trigger: Any) -> Any:
        """Add the methods of a shape that follows `trigger`. Return what the next one follows."""
        follows = start() if trigger is None else listen(trigger)
        match shape:
            case Step():
                return self._define(shape.name, self._step(shape), follows)
            case Gate():
                (ask,) = shape.asks
                method = self._step(shape.before) if shape.before else lambda self: ask
                pauses = human_feedback(message=ask, provider=Park())
                asked = self._define(asking_method(shape), method, pauses, follows)
                return self._define(shape.name, self._act(shape), listen(asked))
            case Parallel():
                return and_(*(self.add(step, trigger) for step in shape.steps))
            case Loop():
                again, done = f"{shape.name}_again", f"{shape.name}_done"
                turn = self._define(shape.name, self._step(shape), listen(or_(trigger, again)))
                self._define(
                    f"after_{shape.name}",
                    lambda self: again if shape.goes_on(self.state.trail) else done,
                    router(turn),
                )
                return done
            case Branch():
                # A label must differ from every method's name, or that method would trigger itself.
                self._define(
                    shape.name, lambda self: f"to_{self._bodies.route(shape)}", router(trigger)
                )
                return or_(*(self.add(arm, f"to_{arm.name}") for arm in shape.arms))
            case Nested():
                return self._define(
                    shape.name,
                    lambda self: self.state.trail.extend(self._run_child(shape).state.trail),
                    follows,
                )

    def _define(self, name: str, method: Method, *decorators: Callable[[Any], Any]) -> str:
        method.__name__ = method.__qualname__ = name
        for decorate in decorators:
            method = decorate(method)
        self.by_name[name] = method
        return name

    def _step(self, step: Step | Loop) -> Method:
        def method(self: TrailFlow, output: object = None) -> str:
            trail = self.state.trail
            return bodies.run(
                step, list(trail), output=output if takes else None, write=trail.append
            )

        bodies, takes = self._bodies, isinstance(step, Step) and step.takes_output
        return method

    def _act(self, gate: Gate) -> Method:
        def method(self: TrailFlow, result: object) -> str:
            # Whatever arrives in place of a HumanFeedbackResult is passed on as the answer.
            answers = {gate.asks[0]: getattr(result, "feedback", result)}
            trail = self.state.trail
            return bodies.run(gate, list(trail), answers=answers, write=trail.append)

        bodies = self._bodies
        return method
