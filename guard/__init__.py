"""Makes an effect happen once, across crashes, retries and races. See docs/guard.md.

Importing this loads only the standard library. The names below are public, and so are those that
`resume_conform.guard.langgraph` lists.
"""

from resume_conform.guard.decorator import once, operation_id
from resume_conform.guard.errors import (
    ArgumentsDiffer,
    GuardError,
    InFlight,
    NeedsHuman,
    StoreError,
    UnstorableResult,
)
from resume_conform.guard.protocol import CannotTell, Done, NotDone

__all__ = [
    "ArgumentsDiffer",
    "CannotTell",
    "Done",
    "GuardError",
    "InFlight",
    "NeedsHuman",
    "NotDone",
    "StoreError",
    "UnstorableResult",
    "once",
    "operation_id",
]
