"""Gets the two sides of a diff: reads those that are stored, and runs those that are targets."""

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
class _Side:
    typed: str
    stored: Results | None
    frameworks: set[str]
    variants: list[str]
    backends: list[str]


def both_sides(
    first: str, second: str, request: Request, progress: Progress
) -> list[tuple[Path, Results]]:
    """`request` carries the filters. Each applies to the sides on which it matches something."""
    sides = [_read(first), _read(second)]
    filters = request.targets
    matching("variant", filters.variants, [n for side in sides for n in side.variants])
    matching("backend", filters.backends, [n for side in sides for n in side.backends])
    shared = sides[0].frameworks & sides[1].frameworks
    seed = secrets.randbelow(10**6) if request.seed is None else request.seed
    requests = []
    for side in sides:
        targets = replace(
            filters,
            frameworks=[side.typed],
            variants=_that_match(filters.variants, side.variants),
            backends=_that_match(filters.backends, side.backends),
            first_variant=not shared,
        )
        requests.append(replace(request, targets=targets, seed=seed))
    stored = [
        narrowed(side.stored, own, shared if not other.stored else set()) if side.stored else None
        for side, other, own in zip(sides, reversed(sides), requests, strict=True)
    ]
    obtained = []
    for side, own, run, model in zip(sides, requests, stored, reversed(stored), strict=True):
        if run:
            obtained.append((Path(side.typed), run))
        else:
            folder, run = run_whole(_like(model, own, bool(shared)) if model else own, progress)
            obtained.append((folder.path, run))
    return obtained


def narrowed(run: Results, request: Request, frameworks: set[str]) -> Results:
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


def _read(typed: str) -> _Side:
    path = Path(typed)
    if not (path.is_file() or RunFolder(path).results.exists()):
        try:
            wanted, *others = selection.frameworks([typed])
            if others:
                raise UsageError("A side is one framework.")
        except UsageError as error:
            if not (path.exists() or "/" in typed or path.suffix == ".json"):
                raise UsageError(f"{typed} is neither a run nor a target. {error}") from None
        else:
            variants = wanted.adapter.variants
            backends = [backend.name for variant in variants for backend in variant.backends]
            names = [name for variant in variants for name in names_of(variant)]
            return _Side(typed, None, {wanted.adapter.name}, names, backends)
    run = load_results(path)
    variants_run, backends_run = [t.variant for t in run.targets], [t.backend for t in run.targets]
    return _Side(typed, run, {t.framework for t in run.targets}, variants_run, backends_run)


def _that_match(patterns: Sequence[str], names: list[str]) -> list[str]:
    return [p for p in patterns if any(fnmatchcase(name, p.lower()) for name in names)]


def _like(model: Results, request: Request, same_framework: bool) -> Request:
    """Run what the stored side ran, so that a narrow run does not meet a flood of added cases."""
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
