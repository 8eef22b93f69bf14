"""`diff`: gets the two runs to compare. A stored run is read, and a target is run first."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from resume_conform.adapters.registry import names_of
from resume_conform.conformance.engine.run import Progress
from resume_conform.conformance.errors import UsageError, matching
from resume_conform.conformance.frameworks import selection
from resume_conform.conformance.results.folder import RunFolder
from resume_conform.conformance.results.loading import load_results
from resume_conform.conformance.results.records import Results
from resume_conform.conformance.runs.run import Request, run_whole
from resume_conform.conformance.scenario_files import stored_scenarios


@dataclass(frozen=True)
class _Argument:
    """A or B, as typed on the command line, with the names that a filter could match in it."""

    typed: str
    stored: Results | None
    frameworks: set[str]
    variants: list[str]
    backends: list[str]


def runs_to_compare(
    first: str, second: str, request: Request, progress: Progress
) -> list[tuple[Path, Results]]:
    """`request` carries the filters. Each applies to an argument if it matches something in it."""
    arguments = [_read(first), _read(second)]
    filters = request.targets
    matching("variant", filters.variants, [n for given in arguments for n in given.variants])
    matching("backend", filters.backends, [n for given in arguments for n in given.backends])
    shared = arguments[0].frameworks & arguments[1].frameworks
    seed = secrets.randbelow(10**6) if request.seed is None else request.seed
    requests = []
    for given in arguments:
        targets = replace(
            filters,
            frameworks=[given.typed],
            variants=_that_match(filters.variants, given.variants),
            backends=_that_match(filters.backends, given.backends),
            first_variant=not shared,
        )
        requests.append(replace(request, targets=targets, seed=seed))
    stored = [
        narrowed(given.stored, own, shared if not other.stored else set()) if given.stored else None
        for given, other, own in zip(arguments, reversed(arguments), requests, strict=True)
    ]
    obtained = []
    for given, own, run, model in zip(arguments, requests, stored, reversed(stored), strict=True):
        if run:
            obtained.append((Path(given.typed), run))
        else:
            folder, run = run_whole(
                _as_stored(model, own, bool(shared)) if model else own, progress
            )
            obtained.append((folder.path, run))
    return obtained


def narrowed(run: Results, request: Request, frameworks: set[str]) -> Results:
    """The part of a stored run that passes the filters. No frameworks means any."""
    kept = [r for r in run.results if not frameworks or r.framework in frameworks]
    for field, patterns in (
        ("variant", request.targets.variants),
        ("backend", request.targets.backends),
        ("scenario", request.scenarios),
    ):
        if patterns:
            names = matching(field, patterns, sorted({getattr(r, field) for r in kept}))
            kept = [result for result in kept if getattr(result, field) in names]
    return run.model_copy(update={"results": kept})


def _read(typed: str) -> _Argument:
    path = Path(typed)
    if not (path.is_file() or RunFolder(path).results.exists()):
        try:
            wanted, *others = selection.frameworks([typed])
            if others:
                raise UsageError("Give one framework.")
        except UsageError as error:
            if not (path.exists() or "/" in typed or path.suffix == ".json"):
                raise UsageError(f"{typed} is neither a run nor a target. {error}") from None
        else:
            variants = wanted.adapter.variants
            backends = [backend.name for variant in variants for backend in variant.backends]
            names = [name for variant in variants for name in names_of(variant)]
            return _Argument(typed, None, {wanted.adapter.name}, names, backends)
    run = load_results(path)
    variants_run, backends_run = [t.variant for t in run.targets], [t.backend for t in run.targets]
    return _Argument(typed, run, {t.framework for t in run.targets}, variants_run, backends_run)


def _that_match(patterns: Sequence[str], names: list[str]) -> list[str]:
    return [p for p in patterns if any(fnmatchcase(name, p.lower()) for name in names)]


def _as_stored(model: Results, request: Request, same_framework: bool) -> Request:
    """The request that runs what the stored run ran. Anything more would only show as added."""
    ran = {result.scenario for result in model.results}
    scenarios = [s for s in stored_scenarios(model, ran) if not s.spans_releases]
    seed = next((result.seed for result in model.results if result.seed is not None), request.seed)
    targets = request.targets
    if same_framework:
        variants = sorted({result.variant for result in model.results})
        backends = sorted({result.backend for result in model.results})
        targets = replace(targets, variants=variants, backends=backends)
    return replace(
        request,
        targets=targets,
        scenarios=(),
        own_scenarios=scenarios,
        seed=seed,
        points=model.points,
    )
