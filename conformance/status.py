"""The exit statuses, which are the same for every command and format."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    GATE_FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130
