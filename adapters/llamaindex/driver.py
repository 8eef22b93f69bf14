"""Picks the driver for a variant."""

from contextlib import suppress
from importlib import import_module

from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.llamaindex.snapshot import SnapshotDriver

# Loaded once in the fork server, not in every worker. The snapshot variants run without the
# server package, and older releases lack some of the framework's lazy imports.
for _module in (
    "resume_conform.adapters.llamaindex.server",
    "llama_agents.server._store.sqlite.migrations",
    "importlib.resources.readers",
    "workflows.plugins.basic",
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
