"""The one way in which a trial, or a whole case, ends without a verdict."""

from resume_conform.ledger.events import Ended, Trouble


class Stopped(Exception):
    def __init__(self, trouble: Trouble, detail: str, *, timed_out: bool = False) -> None:
        self.ended = Ended(trouble, detail, timed_out)
