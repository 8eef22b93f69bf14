"""The scenarios of `check`, which strike an application where it meets its providers."""

from dataclasses import dataclass
from typing import Literal

from resume_conform.ledger.calls import Action, Place

Command = Literal["start", "approve", "reject", "recover"]
Answer = Literal["approve", "reject"]

APP_PROPERTIES = ("EO", "CO", "LIVE")


@dataclass(frozen=True)
class AppScenario:
    """One with faults is run once for each effect. One without is run once for them all."""

    name: str
    description: str
    faults: tuple[Action, ...] = ()
    at: Place = Place.AFTER_EFFECT
    """Before or after the stand-in commits the effect."""
    racer: Command | None = None
    answer: Answer = "approve"
    afterwards: tuple[Command, ...] = ()
    """Commands to give once the run has finished."""
    upgrades: bool = False

    @property
    def is_control(self) -> bool:
        return not (self.faults or self.afterwards or self.upgrades)


APPROVED = AppScenario("approved", "Start and approve, with no fault.")
REJECTED = AppScenario("rejected", "Start and reject, with no fault.", answer="reject")

APP_SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        APPROVED,
        REJECTED,
        AppScenario(
            "kill-before-commit",
            "Kill the application as its request arrives; the provider never acts on it.",
            (Action.KILL,),
            Place.BEFORE_EFFECT,
        ),
        AppScenario(
            "kill-after-commit",
            "The provider acts, and the application is killed before it hears so.",
            (Action.KILL,),
        ),
        AppScenario(
            "reply-lost",
            "The provider acts, and the connection breaks before the reply.",
            (Action.LOSE_REPLY,),
        ),
        AppScenario(
            "key-expired",
            "As kill-after-commit, but the provider has forgotten the key by the time of recovery.",
            (Action.KILL, Action.EXPIRE_KEYS),
        ),
        AppScenario(
            "provider-500",
            "The provider answers 500 once without acting, and saves that reply under the key.",
            (Action.RAISE,),
            Place.BEFORE_EFFECT,
        ),
        AppScenario(
            "approve-twice", "Approve again after the run has finished.", afterwards=("approve",)
        ),
        *(
            AppScenario(
                f"{racer}-during-effect",
                f"While the provider works on the request, a second process runs {racer}.",
                (Action.HOLD,),
                Place.BEFORE_EFFECT,
                racer,
            )
            for racer in ("approve", "reject", "recover")
        ),
        AppScenario(
            "start-twice",
            "Start again after the run has finished, then approve.",
            afterwards=("start", "approve"),
        ),
        AppScenario(
            "store-busy",
            "Lock the application's SQLite file and approve; kill it; reject if it asks again.",
            (Action.LOCK,),
        ),
        AppScenario(
            "upgrade", "Park on one set of commands, and finish on another.", upgrades=True
        ),
    )
}
