"""Picks the driver for a variant."""

from contextlib import suppress
from importlib import import_module

from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.llamaindex.snapshot import SnapshotDriver

# Loaded once in the fork server, not in every worker. The snapshot variants run without the
# server package, and older releases lack the framework's two lazy imports.
for _module in (
    "resume_conform.adapters.llamaindex.server",
    "workflows.representation.validate",
    "workflows.runtime.verbose",
):
    with suppress(ImportError):
        import_module(_module)


def create(setup: Setup) -> Driver:
    if setup.variant == "server":
        from resume_conform.adapters.llamaindex.server import ServerDriver

        return ServerDriver(setup)
    return SnapshotDriver(setup)
