"""The properties and the verdicts."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Property:
    id: str
    name: str
    plainly: str
    """A few words for someone who has never heard of it."""
    holds_when: str


PROPERTIES = {
    entry.id: entry
    for entry in (
        Property(
            "PC",
            "prefix continuation",
            "resumes from what was stored",
            "A resumed run goes on from the stored state and position. Nothing stored is "
            "computed again, dropped or half applied.",
        ),
        Property(
            "EO",
            "effect exactly-once",
            "a finished step fires once",
            "On one branch, the effect of a finished step fires once.",
        ),
        Property(
            "FD",
            "fork determinism",
            "each answer gets its outcome",
            "Each answer that is accepted at a pause leads to the outcome of that answer.",
        ),
        Property(
            "CV",
            "checkpoint validity",
            "the store stays valid",
            "The store never holds a torn record, or state that breaks its schema.",
        ),
        Property(
            "CO",
            "consume-once",
            "an approval is used once",
            "One pause is consumed once. A repeated or racing answer does nothing.",
        ),
        Property(
            "RD",
            "recovery determinism",
            "recoveries agree",
            "Two recoveries from equal stores make the same decisions.",
        ),
        Property(
            "FI",
            "fork-intent expressibility",
            "a fork can be asked for",
            'The API can say "this is a new branch" as distinct from "this is the same answer '
            'again".',
        ),
        Property(
            "LIVE",
            "liveness",
            "the run finishes",
            "The resumed run finishes, and every step that should run does.",
        ),
    )
}


class Verdict(StrEnum):
    """In order of precedence: of several trials' verdicts, the first here stands for them all."""

    FAIL = "fail"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    VACUOUS = "vacuous"
    DELEGATED = "delegated"
    PASS = "pass"
    UNSUPPORTED = "unsupported"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_measured(self) -> bool:
        return self not in _UNMEASURED


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}
_UNMEASURED = (Verdict.ERROR, Verdict.INCONCLUSIVE)

MEANINGS = {
    Verdict.PASS: "the fault provably happened and the property held",
    Verdict.FAIL: "the ledger shows a violation",
    Verdict.VACUOUS: "nothing went wrong only because the run never went on",
    Verdict.DELEGATED: "left to the application, which must make this safe itself",
    Verdict.UNSUPPORTED: "the target has no such feature",
    Verdict.INCONCLUSIVE: "the fault could not be placed, or a wait ran out",
    Verdict.ERROR: "the harness, the adapter or the installation broke",
}
