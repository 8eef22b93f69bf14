"""Finds the adapters. The built-in ones load through the same entry point as anyone's."""

from importlib.metadata import entry_points

from resume_conform.adapters.declaration import Adapter

ENTRY_POINT_GROUP = "resume_conform.adapters"


def installed_adapters() -> tuple[list[Adapter], dict[str, str]]:
    """The adapters that load, and for each one that does not, the reason."""
    adapters, broken = [], {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            adapter = entry.load()
        except Exception as error:  # One broken plug-in must not take the others with it.
            broken[entry.name] = f"{type(error).__name__}: {error}"
            continue
        if isinstance(adapter, Adapter):
            adapters.append(adapter)
        else:
            broken[entry.name] = f"{entry.value} is not an Adapter"
    return sorted(adapters, key=lambda adapter: (not adapter.runs_by_default, adapter.name)), broken
