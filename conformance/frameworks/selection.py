"""From the names and globs that a user typed to targets and scenarios."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from resume_conform.adapters.declaration import Adapter, Backend, Variant
from resume_conform.adapters.registry import given_by_path, installed_adapters
from resume_conform.adapters.remedies import REMEDIES
from resume_conform.conformance.errors import UsageError, unknown
from resume_conform.scenarios.catalogue import SCENARIOS
from resume_conform.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Wanted:
    """One `--framework`."""

    adapter: Adapter
    version: str | None
    named: bool = True
    """If it only came with a group, the filters may leave nothing of it."""


def find_adapter(name: str) -> Adapter:
    adapters, broken = installed_adapters()
    wanted = canonicalize_name(name.strip())
    for adapter in adapters:
        if wanted in map(canonicalize_name, (adapter.name, adapter.distribution or adapter.name)):
            return adapter
    if wanted in broken:
        raise UsageError(f"The adapter for {wanted} does not load: {broken[wanted]}")
    raise unknown("framework", name, (adapter.name for adapter in adapters))


def frameworks(typed: Sequence[str]) -> list[Wanted]:
    if not typed:
        if given_by_path:
            return [Wanted(adapter, None) for adapter in given_by_path.values()]
        return [Wanted(a, None, False) for a in installed_adapters()[0] if a.runs_by_default]
    wanted = []
    for text in typed:
        name, at, version = text.partition("@")
        if pip_style := re.fullmatch(r"([\w.-]+?)\s*(?:==|(?=[<>~!]))(.+)", name):
            raise UsageError(f"Put @ before the version: '{pip_style[1]}@{pip_style[2]}'.")
        if at and not version.strip():
            raise UsageError(f"{text!r} has no version after the @.")
        if name.strip().lower() == "all":
            wanted += _every_framework(version.strip() or None)
        else:
            wanted.append(Wanted(find_adapter(name), version.strip() or None))
    return wanted


def _every_framework(version: str | None) -> list[Wanted]:
    adapters, broken = installed_adapters()
    if version not in (None, "latest"):
        raise UsageError(f"'all' takes no version but latest, not {version!r}.")
    for name in broken:  # To leave one out without a word would pass a gate.
        find_adapter(name)
    return [Wanted(adapter, version, False) for adapter in adapters if adapter.distribution]


def matching(what: str, patterns: Sequence[str], names: Sequence[str]) -> set[str]:
    found = set()
    for pattern in patterns:
        if not (hits := [name for name in names if fnmatch.fnmatchcase(name, pattern.lower())]):
            raise unknown(what, pattern, names)
        found.update(hits)
    return found


def scenarios(patterns: Sequence[str], deep: bool) -> tuple[list[Scenario], list[str]]:
    """The scenarios to run, and the names of those that were left out for being slow."""
    if patterns:
        names = matching("scenario", patterns, list(SCENARIOS))
        return [scenario for scenario in SCENARIOS.values() if scenario.name in names], []
    chosen = [scenario for scenario in SCENARIOS.values() if deep or not scenario.is_sweep]
    return chosen, [name for name, scenario in SCENARIOS.items() if scenario not in chosen]


def variants(
    adapters: Sequence[Adapter],
    variant_patterns: Sequence[str],
    backend_patterns: Sequence[str],
    remedies: Sequence[str] = (),
    *,
    first: bool = False,
) -> dict[str, list[tuple[Variant, Backend, str | None]]]:
    """For each adapter by name, what passes the filters, with each remedy that applies to it.

    With no pattern, the backend is the default one, and the variants are all or only the `first`.
    A pattern may bring its own remedy, as `graph+guard` does, which is how results name it.
    """
    names = [variant.name for adapter in adapters for variant in adapter.variants]
    usual = [_remedy(name) for name in remedies] or [None]
    kept: dict[str, dict[str | None, None]] = {}
    for pattern in variant_patterns or ["*"]:
        glob, has_own, own = pattern.partition("+")
        for name in matching("variant", [glob], names):
            kept.setdefault(name, {}).update(dict.fromkeys([_remedy(own)] if has_own else usual))
    candidates = [(a.name, v) for a in adapters for v in a.variants if v.name in kept]
    offered = [backend.name for _, variant in candidates for backend in variant.backends]
    backends = matching("backend", backend_patterns, offered)
    chosen: dict[str, list[tuple[Variant, Backend, str | None]]] = {}
    for name, variant in candidates:
        named = [backend for backend in variant.backends if backend.name in backends]
        stores = named if backends else variant.backends[:1]
        setups = [
            (variant, backend, remedy)
            for remedy in kept[variant.name]
            for backend in stores
            if not remedy or REMEDIES[remedy].wrap or remedy in backend.remedies
        ]
        if setups and not (first and not variant_patterns and name in chosen):
            chosen.setdefault(name, []).extend(setups)
    applied = {remedy for setups in chosen.values() for _, _, remedy in setups}
    for remedy in filter(None, {remedy for wanted in kept.values() for remedy in wanted} - applied):
        raise UsageError(
            f"{remedy} fits none of these targets. It is {REMEDIES[remedy].description}"
        )
    return chosen


def _remedy(typed: str) -> str | None:
    name = typed.strip().lower()
    if name != "none" and name not in REMEDIES:
        raise unknown("remedy", typed, [*REMEDIES, "none"])
    return name if name in REMEDIES else None


def pins(typed: Sequence[str]) -> list[str]:
    try:
        # A line break or a " -" would start something new in the requirements that uv reads.
        if bad := next((text for text in typed if re.search(r"[\r\n]|\s-|\\", text)), None):
            raise InvalidRequirement(bad)
        return [str(Requirement(text)) for text in typed]
    except InvalidRequirement as error:
        lines = str(error).splitlines()
        raise UsageError(
            f"--with takes a requirement, such as 'pydantic==2.12.5': {' '.join(lines[:2]).strip()}"
        ) from None
