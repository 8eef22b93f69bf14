"""What the guard raises. What the guarded function raises passes through unchanged."""


class GuardError(Exception):
    """The base class of all the guard's errors."""


class NeedsHuman(GuardError):
    """The effect may or may not have happened, and only a person can find out.

    A guarded function may raise it too, to put its operation on the operator's list.
    """

    operation: str | None = None
    """The id to give to `resume-conform guard show` and `resolve`."""


class InFlight(GuardError):
    """Another call is at work on the same operation or thread."""


class ArgumentsDiffer(GuardError):
    """An earlier call had the same identity, but other arguments or another function."""


class UnstorableResult(GuardError):
    """The effect happened and will not be repeated, but its result is not JSON."""


class StoreError(GuardError):
    """The store cannot be reached, written or understood."""
