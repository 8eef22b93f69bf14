"""Finds the adapters. The built-in ones load through the same entry point as anyone's."""

import importlib.util
import pkgutil
import sys
from importlib.metadata import entry_points
from pathlib import Path

from resume_conform.adapters.declaration import Adapter, Variant
from resume_conform.adapters.remedies import REMEDIES

ENTRY_POINT_GROUP = "resume_conform.adapters"

given_by_path: dict[str, Adapter] = {}
"""The adapters from `--adapter`, by name. Each takes the place of an installed one so named."""


class UnloadableAdapter(Exception):
    pass


def installed_adapters() -> tuple[list[Adapter], dict[str, str]]:
    """The adapters that load, and for each one that does not, the reason."""
    adapters, broken = {}, {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            adapter = _declared_at(entry.value)
            adapters[adapter.name] = adapter
        except UnloadableAdapter as error:  # One broken plug-in must not take the others with it.
            broken[entry.name] = str(error)
    found = (adapters | given_by_path).values()
    return sorted(found, key=lambda adapter: (not adapter.runs_by_default, adapter.name)), broken


def names_of(variant: Variant) -> list[str]:
    """Every name that results may give the variant: its own, and one with each remedy."""
    return [variant.name, *(f"{variant.name}+{name}" for name in REMEDIES)]


def add_by_path(path: Path) -> None:
    """Add a module or a package whose `ADAPTER` is the declaration, as if it were installed."""
    source = path.resolve() / "__init__.py" if path.is_dir() else path.resolve()
    if source.suffix != ".py" or not source.is_file():
        raise UnloadableAdapter("it is neither a .py file nor a folder with an __init__.py")
    top = source.parent if source.name == "__init__.py" else source.with_suffix("")
    if not top.name.isidentifier():
        raise UnloadableAdapter(f"Python cannot import the name {top.name!r}, so rename it")
    sys.path.append(str(top.parent))  # Last, so that its neighbours shadow nothing.
    spec = importlib.util.find_spec(top.name)
    if not spec or not spec.origin or Path(spec.origin).resolve() != source:
        raise UnloadableAdapter(f"another module is called {top.name}, so rename it")
    adapter = _declared_at(f"{top.name}:ADAPTER")
    given_by_path[adapter.name] = adapter


def _declared_at(address: str) -> Adapter:
    try:
        adapter = pkgutil.resolve_name(address)
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {error}"
        if isinstance(error, ImportError):
            problem += (
                ". It must load without its framework: import that in the driver's module only"
            )
        raise UnloadableAdapter(problem) from None
    if not isinstance(adapter, Adapter):
        raise UnloadableAdapter(f"{address} is not an Adapter")
    return adapter
