"""Turns a plan into a Burr application, and makes the calls that Burr's docs prescribe."""

from burr.core import Action, ApplicationBuilder, Condition, default
from burr.core.persistence import SQLitePersister

from resume_conform.adapters.driver import Outcome, Pause, Stored
from resume_conform.adapters.plan import Approval, Branch, Loop


class Work(Action):
    """One step of a plan. An approval takes its answer as an input, named after its pause."""

    reads = writes = ("trail",)

    def __init__(self, shape, bodies):
        super().__init__()
        self.shape, self.bodies = shape, bodies

    @property
    def inputs(self):
        return list(self.shape.asks) if isinstance(self.shape, Approval) else []

    def run(self, state, **answers):
        return {"token": self.bodies.run(self.shape, state["trail"], answers=answers)}

    def update(self, result, state):
        return state.append(trail=result["token"])


def compile_plan(plan, bodies):
    actions, transitions, previous = {}, [], []
    for shape in plan:
        steps = shape.arms if isinstance(shape, Branch) else [shape]
        for step in steps:
            actions[step.name] = Work(step, bodies)
            transitions += [(name, step.name, condition(shape, step, bodies)) for name in previous]
        if isinstance(shape, Loop):
            again = Condition(["trail"], lambda state, loop=shape: loop.goes_on(state["trail"]))
            transitions.append((shape.name, shape.name, again))
        previous = [step.name for step in steps]
    return ApplicationBuilder().with_actions(**actions).with_transitions(*transitions)


def condition(shape, step, bodies):
    if isinstance(shape, Branch):
        return Condition([], lambda state: bodies.route(shape) == step.name)
    return default


def inputs_for(answer):
    if answer is None:
        return None
    return {"no-such-pause" if answer.wrong_key else answer.pause.name: answer.value}


class BurrDriver:
    def __init__(self, setup):
        self.setup = setup
        self.path = setup.store / "burr.db"
        self.approvals = {s.name: s for s in setup.plan if isinstance(s, Approval)}

    def start(self):
        return self.run()  # With nothing stored, initialize_from takes its defaults.

    def recover(self):
        return self.run()

    def answer(self, answer):
        return self.run(answer)

    def fork(self, answer):
        paused_at = answer.pause.address
        return self.run(answer, "fork", fork_from_app_id="run", fork_from_sequence_id=paused_at)

    def inspect(self):
        if not self.path.exists():
            return Stored(exists=False)
        with SQLitePersister(str(self.path)) as persister:
            saved = persister.load(None, "run") if persister.is_initialized() else None
        return Stored(exists=True, trail=saved["state"]["trail"]) if saved else Stored(exists=False)

    def run(self, answer=None, app_id="run", **fork):
        plan = self.setup.plan
        with SQLitePersister(str(self.path)) as persister:
            persister.initialize()
            app = (
                compile_plan(plan, self.setup.bodies)
                .initialize_from(
                    persister,
                    resume_at_next_action=True,
                    default_state={"trail": []},
                    default_entrypoint=plan[0].name,
                    **fork,
                )
                .with_state_persister(persister)
                .with_identifiers(app_id=app_id)
                .build()
            )
            # run() takes one step before it looks at halt_before, so a waiting run is left alone.
            if app.has_next_action() and (answer or not self.waiting_at(app)):
                app.run(halt_before=list(self.approvals), inputs=inputs_for(answer))
            if approval := self.waiting_at(app):
                return Outcome("paused", pauses=[Pause(approval.asks[0], app.sequence_id)])
            return Outcome("done", trail=app.state["trail"])

    def waiting_at(self, app):
        upcoming = app.get_next_action()
        return self.approvals.get(upcoming.name) if upcoming else None
