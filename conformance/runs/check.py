"""`check`: from an application's config to the cases of a run."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from resume_conform.conformance.apps.case import AppCase
from resume_conform.conformance.apps.config import load_config, require_programs
from resume_conform.conformance.engine.cases import Limits
from resume_conform.conformance.engine.run import Run, cores, outline_of
from resume_conform.conformance.engine.scratch import scratch_folder
from resume_conform.conformance.errors import UsageError, matching
from resume_conform.conformance.results import folder as folders
from resume_conform.conformance.results.records import APPLICATION, TargetName, TargetRecord
from resume_conform.ledger.calls import faults_in
from resume_conform.scenarios import editions
from resume_conform.scenarios.application import APP_SCENARIOS


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    config: Path
    scenarios: Sequence[str] = ()
    effects: Sequence[str] = ()
    edition: int | None = None
    """In place of the config's."""
    repeat: int = 1
    jobs: int | None = None
    timeout: float | None = None
    out: Path | None = None


@contextlib.contextmanager
def open_check(request: CheckRequest) -> Iterator[Run]:
    config = load_config(request.config)
    if not config.effect:
        raise UsageError(f"{request.config} has no [[effect]]. 'resume-conform init' finds them.")
    require_programs(request.config, config)
    names = [rule.name for rule in config.effect]
    chosen = matching("effect", request.effects or ["*"], names)
    effects = tuple(rule for rule in config.effect if rule.name in chosen)
    name = TargetName(
        framework=APPLICATION, version="local", variant=config.check.name, backend="stand-in"
    )
    edition = request.edition or config.edition
    selected = _editions(name, request.scenarios or ["*"])
    target = TargetRecord(
        **name.model_dump(),
        config=str(request.config),
        effects=names,
        edition=edition,
        missing=_what_is_missing(edition, [s for s, own in selected.items() if own > edition]),
    )
    folders.check_out(request.out or folders.DEFAULT_PARENT)
    cases = [
        AppCase(
            target=target,
            config=config,
            cwd=request.config.absolute().parent,
            scenario=APP_SCENARIOS[scenario],
            effects=effects,
            aim=aim,
            edition=own,
        )
        for scenario, own in selected.items()
        if own <= edition
        for aim in (effects if faults_in(APP_SCENARIOS[scenario].schedule) else [None])
    ]
    limits = Limits(
        jobs=request.jobs or min(cores() + 1, 16),  # The one more is for a trial that is blocked.
        timeout=request.timeout or config.check.timeout,
        repeat=request.repeat,
    )
    with scratch_folder() as scratch:
        yield Run(cases, outline_of([target]), scratch, limits, request.out)


def _editions(target: TargetName, patterns: Sequence[str]) -> dict[str, int]:
    """The scenarios that the patterns select, each with the first edition that covers it."""
    ids = {name: f"{target.setup}/{name}" for name in APP_SCENARIOS}
    selections = [[ids[n] for n in matching("scenario", [glob], list(ids))] for glob in patterns]
    asked = editions.asked_for(selections)
    return {
        name: 1 if id in asked else editions.edition_of(id)
        for name, id in ids.items()
        if any(id in selection for selection in selections)
    }


def _what_is_missing(edition: int, scenarios: list[str]) -> str | None:
    if not scenarios:
        return None
    return (
        f"The config is on edition {edition}, so these newer scenarios were not run: "
        f"{', '.join(scenarios)}. To add them, put 'edition = {editions.latest()}' at its top."
    )
