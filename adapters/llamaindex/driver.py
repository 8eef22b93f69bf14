"""Picks the driver for a variant."""

from resume_conform.adapters.common import preimport
from resume_conform.adapters.driver import Driver, Setup
from resume_conform.adapters.llamaindex.snapshot import SnapshotDriver

# The server is imported this way because the snapshot variants run without its package.
preimport(
    "resume_conform.adapters.llamaindex.server",
    "llama_agents.server._store.sqlite.migrations",
    "importlib.resources.readers",
    "workflows.plugins.basic",
    "workflows.representation.validate",
    "workflows.runtime.verbose",
)


def create(setup: Setup) -> Driver:
    if setup.variant.startswith("server"):
        from resume_conform.adapters.llamaindex.server import ServerDriver

        return ServerDriver(setup)
    return SnapshotDriver(setup)
