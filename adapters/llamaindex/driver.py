"""Picks the driver for a variant."""

from contextlib import suppress

from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.llamaindex.snapshot import SnapshotDriver

# Imported here for the fork server's sake. The snapshot variants run without the server package.
with suppress(ImportError):
    import resume_conform.adapters.llamaindex.server  # noqa: F401


def create(setup: Setup) -> Driver:
    if setup.variant == "server":
        from resume_conform.adapters.llamaindex.server import ServerDriver

        return ServerDriver(setup)
    return SnapshotDriver(setup)
