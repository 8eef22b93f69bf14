"""A small engine that keeps the whole contract, and copies of it with one fault planted in each.

They test the tester: the first must never fail, and each other must fail where its fault shows.
"""

from resume_conform.adapters.declaration import Adapter, Backend, Feature, Variant

_DESCRIPTIONS = {
    "correct": "Keeps the whole contract.",
    "replay": "Every resume starts from the top, and takes any answer as new.",
    "fork-ignored": "A second answer at a pause is served the first answer's value.",
    "invalid-persist": "Stores state without checking it.",
    "nondeterministic-recovery": "The hash seed decides whether a resume starts from the top.",
    "double-consume": "Acts on an answer however often it comes.",
    "prefix-replay": "A resume runs the finished steps again, but uses each answer once.",
    "racy-consume": "Counts a pause as consumed only when its step has finished.",
    "never-resumes": "Refuses to recover.",
    "no-fork-intent": "Has no call for a new branch.",
    "runs-ahead": "Stores steps in the background, and does not wait.",
    "ignores-store-errors": "Carries on when a step cannot be stored.",
    "torn-write": "Stores a step in two transactions.",
    "stale-lock": "Guards the run with a lock file that a crash leaves behind.",
    "loses-answer": "Stores an answer only when its step has finished.",
    "any-answer": "Gives any answer, unchecked, to every pause that is still open.",
    "reruns-before-pause": "Does not record the work that comes before a pause.",
    "drops-state": "Remembers which steps finished, and forgets what they wrote.",
    "drops-output": "Does not restore a step's return value.",
    "eager-state": "Stores a step's change before the step has finished.",
    "skips-the-rest": "A recovery reports success and runs nothing.",
    "forgets-on-upgrade": "Ignores the steps that another release stored.",
    "one-way-upgrade": "Refuses a run that a newer release has written to.",
    "stores-late": "Stores parallel steps only when all of them have finished.",
    "shuffles-state": "The hash seed decides the order of the state that a step is given.",
    "prunes-steps": "A recovery that finishes deletes the steps that it had loaded.",
    "wipes-on-repeat": "An answer to a finished run fires nothing, and deletes its steps.",
}

ADAPTER = Adapter(
    name="reference",
    distribution=None,
    # One engine under two numbers, so that `upgrade` has something to cross.
    oldest_release="1.0",
    default_release="2.0",
    driver="resume_conform.adapters.reference.flaws:build",
    variants=tuple(
        Variant(
            name,
            description,
            backends=(Backend("sqlite"),),
            recover_call="recover()",
            supports=(Feature.REPEATED_STEP,),
            stores_siblings_together=name == "stores-late",
            lacks={Feature.FORK: "The engine has no fork call."}
            if name == "no-fork-intent"
            else {},
        )
        for name, description in _DESCRIPTIONS.items()
    ),
)
