"""The scenarios of `check`, which strike an application where it meets its providers.

Their faults name no effect, because each is aimed at every effect of the config in turn.
"""

from resume_conform.ledger.calls import Action, Call, Fault, Place
from resume_conform.scenarios.scenario import Scenario

APP_PROPERTIES = ("EO", "CO", "LIVE")

_FINISH = Call("finish", value="approve")


def _scenario(name: str, description: str, *calls: Call) -> Scenario:
    return Scenario(name=name, description=description, properties=APP_PROPERTIES, schedule=calls)


def _struck(name: str, description: str, fault: Fault) -> Scenario:
    return _scenario(name, description, Call("finish", value="approve", fault=fault))


APP_SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        _scenario("approved", "Start and approve, with no fault.", _FINISH),
        _scenario("rejected", "Start and reject, with no fault.", Call("finish", value="reject")),
        _struck(
            "kill-before-commit",
            "Kill the application as its request arrives; the provider never acts on it.",
            Fault(Action.KILL, Place.BEFORE_EFFECT),
        ),
        _struck(
            "kill-after-commit",
            "The provider acts, and the application is killed before it hears so.",
            Fault(Action.KILL, Place.AFTER_EFFECT),
        ),
        _struck(
            "reply-lost",
            "The provider acts, and the connection breaks before the reply.",
            Fault(Action.LOSE_REPLY, Place.AFTER_EFFECT),
        ),
        _struck(
            "key-expired",
            "As kill-after-commit, but the provider has forgotten the key by the time of recovery.",
            Fault(Action.KILL, Place.AFTER_EFFECT, then=Action.EXPIRE_KEYS),
        ),
        _struck(
            "provider-500",
            "The provider answers 500 once without acting, and saves that reply under the key.",
            Fault(Action.RAISE, Place.BEFORE_EFFECT),
        ),
        _scenario(
            "approve-twice",
            "Approve again after the run has finished.",
            *(_FINISH, Call("approve"), _FINISH),
        ),
        *(
            _struck(
                f"{racer.verb}-during-effect",
                f"While the provider works on the request, a second process runs {racer.verb}.",
                Fault(Action.HOLD, Place.BEFORE_EFFECT, racer=racer),
            )
            for racer in (Call("approve"), Call("reject"), Call("recover"))
        ),
        _scenario(
            "start-twice",
            "Start again after the run has finished, then approve.",
            *(_FINISH, Call("start"), Call("approve"), _FINISH),
        ),
        _struck(
            "store-busy",
            "Lock the application's SQLite file and approve; kill it; reject if it asks again.",
            Fault(Action.LOCK, Place.STORE),
        ),
        _scenario(
            "upgrade",
            "Park on one set of commands, and finish on another.",
            *(Call("start", previous_release=True), Call("approve"), _FINISH),
        ),
    )
}
