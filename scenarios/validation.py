"""Refuses a scenario that could not be played as it is written, or could not be judged fairly."""

import keyword
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from resume_conform.adapters.plan import Approval, Branch, Loop, Nested, Parallel, Plan, Step
from resume_conform.ledger.calls import Action, Call, Fault, Place, Schedule, faults_in, with_racers
from resume_conform.scenarios.plans import every_shape, planned_steps
from resume_conform.scenarios.scenario import MAX_STEPS, Scenario

MAX_DEPTH, MAX_CALLS, MAX_POINTS = 3, 30, 20

Keys = tuple[str | int, ...]

_IN_A_STEP = [place for place in Place if place.is_in_a_step]
MAX_WAIT_SECONDS = 600

PLACES: dict[Action, Sequence[Place | None]] = {
    Action.KILL: [*Place, None],
    Action.RAISE: [*_IN_A_STEP, Place.ROUTER, Place.STORE],
    Action.HOLD: [*_IN_A_STEP, Place.ROUTER, Place.STORE],
    Action.CORRUPT: [Place.AFTER_EFFECT],
    Action.CORRUPT_OTHER_WAY: [Place.AFTER_EFFECT],
    Action.STALL: [Place.STORE],
}
"""The actions that a scenario may use, and where each can strike."""


class Invalid(Exception):
    """`keys` lead to the place in the scenario. `known` has the names that `given` might mean."""

    def __init__(self, keys: Keys, problem: str, given: str = "", known: Iterable[str] = ()):
        self.keys, self.problem, self.given, self.known = keys, problem, given, list(known)


def _require(condition: object, keys: Keys, problem: str) -> None:
    if not condition:
        raise Invalid(keys, problem)


def _require_one_of(given: str, known: Iterable[str], keys: Keys, what: str) -> None:
    if given not in (names := list(known)):
        raise Invalid(keys, f"there is no {what} {given!r}.", given, names)


def validate(scenario: Scenario, properties: Iterable[str]) -> None:
    """`properties` are those that the scorer has."""
    scored = scenario.properties
    for name in scored:
        _require_one_of(name, properties, ("properties",), "property")
    _require(0 < len(scored) == len(set(scored)), ("properties",), "list each to score, once.")
    opposed = "FD wants a second answer acted on and CO wants it ignored, so score only one."
    _require(not {"FD", "CO"} <= set(scored), ("properties",), opposed)
    _require(scenario.plan, ("plan",), "a scenario needs a plan with at least one step.")
    _check_plan(scenario.shapes, ("plan",), set())
    size = len(planned_steps(scenario.shapes))
    _require(size <= MAX_STEPS, ("plan",), f"it has {size} steps, and the limit is {MAX_STEPS}.")
    one = bool(scenario.schedule) != bool(scenario.points)
    _require(one, ("schedule",), "give either [[schedule]], or several as [[points.NAME]].")
    _require(len(scenario.points) <= MAX_POINTS, ("points",), f"the limit is {MAX_POINTS}.")
    _require(not (scenario.points and scenario.sweep), ("points",), "a sweep names its own points.")
    unprovoked = not (scenario.counts_defects and faults_in(scenario.calls))
    _require(unprovoked, ("counts_defects",), "it counts failures with no fault, so place none.")
    for point, schedule in scenario.schedules.items():
        keys = ("points", point) if point else ("schedule",)
        _check_order(schedule, keys)
        run = _FaultlessFramework(scenario.shapes)
        for index, call in enumerate(schedule):
            run.make(call, (*keys, index))
        for name, lacking in _what_properties_lack(schedule, run.finished):
            _require(name not in scored, keys, f"to score {name}, {lacking}.")


def _check_plan(plan: Plan, keys: Keys, taken: set[tuple[str, str]]) -> None:
    _require(keys.count("plan") <= MAX_DEPTH, keys, f"the limit is {MAX_DEPTH} levels of plans.")
    for index, shape in enumerate(plan):
        here, before = (*keys, index), plan[:index]
        pauses = shape.asks if isinstance(shape, Approval) else ()
        for what, name in [*(("name", n) for n in _names(shape)), *(("pause", p) for p in pauses)]:
            twice = f"the {what} {name!r} is used twice."
            if isinstance(shape, Step):
                twice += f' To call it again, write {{ step = "{name}_2", repeats = "{name}" }}.'
            _require((what, name.lower()) not in taken, here, twice)
            _require(not keyword.iskeyword(name), here, f"{name!r} is a keyword of Python.")
            taken.add((what, name.lower()))
        follows_a_step = bool(before) and isinstance(before[-1], Step)
        if isinstance(shape, Step):
            source = "a step that takes an output must follow a step."
            _require(follows_a_step or not shape.takes_output, here, source)
            if shape.repeats:
                earlier = (step.name for step in before if isinstance(step, Step))
                _require_one_of(shape.repeats, earlier, (*here, "repeats"), "earlier step")
        elif isinstance(shape, Approval):
            _require(before, here, "a plan must begin with a step.")
        else:
            between = follows_a_step and any(isinstance(s, Step) for s in plan[index + 1 :][:1])
            _require(between, here, "this shape needs a step before it and a step after it.")
        if isinstance(shape, Branch):
            _require_one_of(shape.chosen, (a.name for a in shape.arms), (*here, "chosen"), "arm")
        if isinstance(shape, Nested):
            _check_plan(shape.plan, (*here, "plan"), taken)


def _names(shape: object) -> list[str]:
    match shape:
        case Approval(name, before=before):
            return [name, *_names(before)]
        case Parallel(steps):
            return [step.name for step in steps]
        case Loop(name):
            return [name, *shape.turn_names]
        case Branch(name, arms):
            return [name, *(arm.name for arm in arms)]
        case Step(name) | Nested(name):
            return [name]
    return []


def _check_order(schedule: Schedule, keys: Keys) -> None:
    size = len(list(with_racers(schedule)))
    _require(size <= MAX_CALLS, keys, f"it has {size} calls, and the limit is {MAX_CALLS}.")
    _require(schedule and schedule[0].verb == "start", (*keys, 0), "the first call must be start.")
    _require(not schedule[0].rewind, (*keys, 0), "there is no store to rewind yet.")
    on_both = not all(call.previous_release for call in schedule)
    _require(on_both, keys, "some call must be on the newer release.")
    forks = [(call.pause, call.value) for call in with_racers(schedule) if call.verb == "fork"]
    twice = "give each fork its own value, or a framework may take it for one that is sent again."
    _require(len(forks) == len(set(forks)), keys, twice)
    sweeps = [fault.sweep for fault in faults_in(schedule) if fault.sweep]
    _require("each" not in sweeps or len(sweeps) == 1, keys, 'sweep = "each" must be the only one.')
    for index, (before, call) in enumerate(pairwise(schedule), 1):
        here = (*keys, index)
        goes_back = schedule[0].previous_release == call.previous_release != before.previous_release
        _require(not goes_back, here, "the release may change only once.")
        # After a fork or a rewind the store holds another branch than the one that is judged.
        _require(before.verb != "fork" or call.verb == "fork", here, "only a fork may follow one.")
        _require(not before.rewind, here, "no call may follow a rewind.")
        if call.rewind:
            cut = schedule[index - 2].fault if index > 1 else None
            plain = (before, call) == (Call("recover"), Call("recover", rewind=True))
            _require(
                plain and cut and cut.action is not Action.HOLD and not cut.optional,
                here,
                "a rewind is a plain recover, after a call with a fault and another plain recover.",
            )


def _what_properties_lack(schedule: Schedule, finished: bool) -> Iterator[tuple[str, str]]:
    calls = list(with_racers(schedule))
    answers = [call for call in calls if call.pause]
    first_answer = calls.index(answers[0]) if answers else len(calls)
    if len(calls) == 1 and not calls[0].fault:
        for name in ("PC", "EO", "LIVE"):
            yield name, "the schedule needs a fault, or a second call"
    if not finished:
        for name in ("PC", "EO", "CO", "FD", "RD", "LIVE"):
            yield (
                name,
                "the schedule must finish the run: add a recover, or an answer that may be needed",
            )
    if not faults_in(schedule):
        yield "CV", "the schedule needs a fault"
    from_then_on = [call for call in calls[first_answer:] if call.verb != "fork"]
    if len(from_then_on) <= len({call.pause for call in answers}):
        yield "CO", "the schedule needs a second answer to a pause, or a recover after an answer"
    said = {(call.pause, call.value) for call in answers if call.is_valid_answer}
    if len(said) == len({pause for pause, _ in said}):
        yield "FD", "one pause needs two different answers"
    if all(call.verb != "fork" for call in calls):
        yield "FI", "the schedule needs a fork"
    if not schedule[-1].rewind:
        yield "RD", "the schedule must end with a recover that has rewind = true"


class _FaultlessFramework:
    """Follows a schedule as a framework with no bug would, to see which barriers each call passes.

    A plan's pauses cut it into stretches. The start runs the first, and each answer the next.
    """

    def __init__(self, plan: Plan) -> None:
        self._steps = {step.name: step for step in planned_steps(plan)}
        branches = [shape for shape in every_shape(plan) if isinstance(shape, Branch)]
        self._routers = {branch.name: branch.chosen for branch in branches}
        self._pauses: list[str] = []
        self._stretches: list[list[str]] = [[]]
        for step in self._steps.values():
            self._pauses += step.asks
            self._stretches += [[] for _ in step.asks]
            self._stretches[-1].append(step.name)
        self._started = False
        self._answered = 0
        self._in_doubt = False
        """The last answer may have been cut off before it was stored, and must be sent again."""
        self._left: list[str] | None = None
        """The steps that the current stretch still has to run, if its call was cut off."""

    @property
    def finished(self) -> bool:
        return self._is_parked and self._answered == len(self._pauses)

    @property
    def _is_parked(self) -> bool:
        """The run is at the end of its stretch."""
        return self._left is None and not self._in_doubt

    def make(self, call: Call, keys: Keys) -> None:
        _check_call(call, keys)
        runs, stretch, ahead = self._follow(call, keys)
        if runs:
            self._left = None
        if not (fault := call.fault):
            return
        keys = (*keys, "fault")
        _check_fault(fault, call, keys)
        self._check_names(fault, keys)
        if not fault.optional:
            self._check_reach(fault, stretch, ahead, keys)
        if fault.racer:
            answered = self._answered
            self.make(fault.racer, (*keys, "racer"))
            early = f"the run has not reached the pause {fault.racer.pause!r} by this call."
            _require(self._answered == answered, (*keys, "racer"), early)
            # A call that is held at a write may lose to its racer, which may then be cut off.
            if runs and fault.place is Place.STORE and fault.racer.fault:
                self._left = ahead
        elif runs and fault.place is not Place.PARKED:
            struck = self._steps.get(self._step_of(fault) or "")
            done = struck.sees if struck and not fault.optional else ()
            self._left = [name for name in ahead if name not in done]
            self._in_doubt |= call.verb == "answer" and fault.place in (Place.STORE, None)

    def _follow(self, call: Call, keys: Keys) -> tuple[bool, int, list[str]]:
        """Whether the call should move the run on, in which stretch, and the steps in its way.

        A repeated call should not, but it is made because some framework might run them again.
        """
        if call.verb == "recover":
            return self._left is not None, self._answered, self._left or []
        if call.verb == "start":
            runs = not self._started or (self._answered == 0 and self._left is not None)
            self._started = True
            return runs, 0, self._stretches[0]
        _require_one_of(call.pause or "", self._pauses, (*keys, "pause"), "pause")
        index = self._pauses.index(call.pause or "")
        is_open = index == self._answered and self._is_parked
        early = f"the run has not reached the pause {call.pause!r} by this call."
        _require(index < self._answered or is_open, keys, early)
        _require(not is_open or call.verb == "answer", keys, "answer a pause before forking at it.")
        if call.verb == "fork":
            _require(call.is_valid_answer, keys, "a fork takes a string, under the right key.")
            _require(self._is_parked, keys, "the run must be at a pause or its end, to be forked.")
        runs = is_open and call.is_valid_answer
        if runs:
            self._answered += 1
        elif self._in_doubt and call.is_valid_answer and index + 1 == self._answered:
            self._in_doubt = False
            runs = self._left is None
        return runs, index + 1, self._stretches[index + 1]

    def _step_of(self, fault: Fault) -> str | None:
        """The step in which the fault strikes, or which its router leads to."""
        if fault.place is Place.ROUTER:
            return self._routers.get(fault.name or "")
        return fault.name if fault.place in _IN_A_STEP else None

    def _check_names(self, fault: Fault, keys: Keys) -> None:
        if fault.place is Place.ROUTER:
            _require_one_of(fault.name or "", self._routers, (*keys, "name"), "branch")
        elif fault.place in _IN_A_STEP and (name := fault.name or "") not in self._steps:
            raise Invalid(
                (*keys, "name"), f"there is no step {name!r} that runs.", name, self._steps
            )
        if fault.after_effect:
            _require_one_of(fault.after_effect, self._steps, (*keys, "after_effect"), "step")
        order, struck = list(self._steps), self._steps.get(self._step_of(fault) or "")
        for name in fault.once_stored:
            here = (*keys, "once_stored")
            _require_one_of(name, self._steps, here, "step")
            _require(struck, here, "only a fault in a step or a router can wait for the store.")
            assert struck is not None
            earlier = name in order[: order.index(struck.name)] or name in struck.may_see
            _require(earlier, here, f"{name} cannot be stored while {struck.name} is held.")
            unfinished = f"{name} is part of its approval's step, and is not stored on its own."
            _require(not self._steps[name].before_pause, here, unfinished)

    def _check_reach(self, fault: Fault, stretch: int, ahead: list[str], keys: Keys) -> None:
        def require(condition: object, why: str) -> None:
            _require(condition, keys, f"this fault can never strike: {why}.")

        step, order = self._step_of(fault), list(self._steps)
        if fault.place is Place.PARKED:
            require(stretch < len(self._pauses), "the run does not pause after this call")
        elif step:
            require(step in ahead, f"this call runs {', '.join(ahead) or 'no step'}")
            once = fault.occurrence == 1
            require(once, f"a call passes that barrier once, and not {fault.occurrence} times")
        if after := fault.after_effect:
            last = step or next(reversed(ahead), order[-1])
            in_time = order.index(after) < order.index(last) + (step is None)
            require(
                in_time or after in self._steps[last].may_see,
                f"{after} fires too late to be waited for",
            )


def _check_call(call: Call, keys: Keys) -> None:
    _require_one_of(call.verb, ("start", "recover", "answer", "fork"), (*keys, "verb"), "verb")
    _require(not call.race, (*keys, "race"), "a timed race proves nothing. Use a hold and a racer.")
    if call.verb in ("answer", "fork"):
        _require(call.pause and call.value is not None, keys, "it needs a pause and a value.")
    else:
        answering = call.pause or call.value is not None or call.by_address or call.wrong_key
        _require(not answering, keys, f"{call.verb} takes no pause, value, address or key.")
    wait = f"a wait is of 0 to {MAX_WAIT_SECONDS} seconds."
    _require(0 <= call.after_seconds <= MAX_WAIT_SECONDS, (*keys, "after_seconds"), wait)
    if call.if_unfinished and call.fault:
        _require(call.fault.optional, keys, "the call may be left out, so make its fault optional.")


def _check_fault(fault: Fault, call: Call, keys: Keys) -> None:
    _require_one_of(fault.action, PLACES, (*keys, "action"), "action")
    places = PLACES[fault.action]
    named = ", ".join(filter(None, places))
    _require(fault.place in places, keys, f"{fault.action} needs one of the places {named}.")
    _require(
        not (fault.then or fault.once_finished), keys, "then and once_finished are set by the tool."
    )
    _require(fault.occurrence > 0, (*keys, "occurrence"), "the first occurrence is 1.")
    holds = fault.action is Action.HOLD
    _require(holds == bool(fault.racer), keys, "a hold needs a racer, and nothing else takes one.")
    if fault.place in (None, Place.PARKED):
        _require(not fault.name, keys, "a name needs a place in a step, a router or the store.")
    if fault.place is Place.PARKED:
        _require(fault.occurrence == 1, keys, "this fault can never strike: a call parks once.")
    if fault.place is None:
        _require(fault.sweep or fault.occurrence > 1, keys, "give it a place.")
    if racer := fault.racer:
        plain = not (racer.rewind or racer.previous_release or racer.if_unfinished)
        _require(plain, keys, "a racer takes no rewind, previous_release or if_unfinished.")
        _require(not racer.after_seconds, keys, "a racer cannot wait.")
        _require(not (racer.fault and racer.fault.sweep), keys, "a racer's fault cannot sweep.")
    if fault.sweep:
        place = Place.STORE if fault.sweep == "each" else None
        free = fault.place is place and not fault.name and fault.occurrence == 1
        _require(free, keys, 'a sweep takes no name. "each" is at the store, "random" anywhere.')
        in_control = call.verb in ("start", "answer") or (fault.optional and not place)
        _require(in_control, keys, "only an optional random fault can sweep a recover or a fork.")
