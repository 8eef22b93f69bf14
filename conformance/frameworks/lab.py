"""What trials run on: the targets that a request names, with their environments and servers."""

import asyncio
import contextlib
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from resume_conform.adapters.plan import Plan
from resume_conform.conformance.engine.trial import Trial
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.conformance.frameworks import selection
from resume_conform.conformance.frameworks.launcher import Launcher
from resume_conform.conformance.frameworks.stores import FolderStore
from resume_conform.conformance.frameworks.target import Target
from resume_conform.conformance.install import environments
from resume_conform.conformance.install.environments import Environment, Recipe
from resume_conform.conformance.install.postgres import Postgres
from resume_conform.conformance.install.releases import releases_of
from resume_conform.conformance.results.records import TargetRecord
from resume_conform.ledger.events import Event

# Forked workers share their server's hash seed, so a second seed takes a second server.
HASH_SEED, OTHER_HASH_SEED = 1, 2

# A socket's path may have 104 bytes, and a trial's lies about 50 below the temporary folder.
_USABLE_TEMPORARY_PATH = r"[\w./-]{1,48}"


@dataclass(frozen=True)
class Targets:
    """Which targets, as typed, and how to start their processes."""

    frameworks: Sequence[str] = ()
    variants: Sequence[str] = ()
    backends: Sequence[str] = ()
    pins: Sequence[str] = ()
    python: Path | None = None
    dsn: str | None = None
    cold: bool = False
    timeout: float = 30.0
    remedies: Sequence[str] = ()
    first_variant: bool = False
    """With no variant named, take each framework's first and not all."""
    recorded: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a release, the exact version of every package to install with it."""


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its path is short enough for a socket, and needs no quoting in a shell."""
    usual = os.path.realpath(tempfile.gettempdir())
    parent = usual if re.fullmatch(_USABLE_TEMPORARY_PATH, usual, re.ASCII) else "/tmp"
    with tempfile.TemporaryDirectory(
        "", "resume-conform-", parent, ignore_cleanup_errors=True
    ) as path:
        yield Path(path).resolve()


class Lab:
    def __init__(self, wanted: Targets, scratch: Path, say: Callable[[str], None]) -> None:
        self.targets: list[Target] = []
        self.failures: dict[Target, str] = {}
        """The targets whose environment could not be built, with the reason."""
        self._wanted = wanted
        self._scratch = scratch
        self._say = say
        self._environments: dict[Target, Environment] = {}
        self._launchers: dict[tuple[str, Path, int], Launcher] = {}
        self._postgres: Postgres | None = None
        self._folders = 0
        self._in_use = contextlib.AsyncExitStack()
        self._failed_recipes: dict[Path, SetupError] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def opened(cls, wanted: Targets, say: Callable[[str], None]) -> AsyncIterator["Lab"]:
        with scratch_folder() as scratch:
            lab = cls(wanted, scratch, say)
            try:
                await lab._choose()
                yield lab
            finally:
                await asyncio.gather(*(launcher.close() for launcher in lab._launchers.values()))
                if lab._postgres:
                    await lab._postgres.close()
                await lab._in_use.aclose()

    async def _choose(self) -> None:
        """Settle the targets. A mistake in a name shows here, before anything is installed."""
        wanted = self._wanted
        frameworks = selection.frameworks(wanted.frameworks)
        self._pins = selection.pins(wanted.pins)
        if wanted.python and wanted.pins:
            raise UsageError("--with cannot be used with --python, which installs nothing.")
        self._given = await environments.existing(wanted.python) if wanted.python else None
        if self._given:
            have = self._given.packages
            present = [
                f
                for f in frameworks
                if f.named or canonicalize_name(f.adapter.distribution or "") in have
            ]
            if not (frameworks := present):
                raise UsageError(f"{self._given.python} has none of the frameworks installed.")
        adapters = {framework.adapter.name: framework.adapter for framework in frameworks}
        chosen = selection.variants(
            list(adapters.values()),
            wanted.variants,
            wanted.backends,
            wanted.remedies,
            first=wanted.first_variant,
        )
        if emptied := [f.adapter for f in frameworks if f.named and f.adapter.name not in chosen]:
            raise UsageError(f"The filters leave nothing of {emptied[0].name} to run.")
        for name, pairs in chosen.items():
            releases: set[str] = set()
            for framework in frameworks:
                if framework.adapter.name == name:
                    releases.update(await releases_of(framework, self._given))
            for release in sorted(releases, key=Version):
                self.targets += [Target(adapters[name], release, *pair) for pair in pairs]
        if (
            wanted.dsn
            and "RESUME_CONFORM_DSN" not in os.environ
            and not any(target.backend.kind == "postgres" for target in self.targets)
        ):
            raise UsageError("--dsn is for a PostgreSQL backend. Add --backend postgres.")

    async def equip(self) -> None:
        """Build the environments, and start PostgreSQL if a target needs it."""
        on_postgres = [target for target in self.targets if target.backend.kind == "postgres"]
        if on_postgres:
            self._postgres = Postgres(self._wanted.dsn)
        for target in self.targets:
            try:
                self._environments[target] = await self._environment(target)
            except SetupError as error:
                self.failures[target] = str(error)
        if len(self.failures) == len(self.targets):
            raise SetupError(self.failures[self.targets[0]])
        on_postgres = [target for target in on_postgres if target not in self.failures]
        if self._postgres and on_postgres:
            target = on_postgres[-1]
            await self._postgres.start(
                target.adapter, self._environments[target].python, self._folder()
            )

    async def _environment(self, target: Target) -> Environment:
        own = [*target.variant.requires, *target.backend.requires]
        if self._given:
            for requirement in (*own, *target.remedy_requires):
                if canonicalize_name(Requirement(requirement).name) not in self._given.packages:
                    raise UsageError(
                        f"{self._given.python} has no {requirement}, which {target.name.target_id} "
                        "needs. Install it there, or choose another --variant or --backend."
                    )
            return self._given
        recorded = self._wanted.recorded.get(target.release)
        pins = [*self._pins, *target.remedy_requires]  # A remedy may be younger than the release.
        if recorded:
            pins = selection.pins([f"{name}=={version}" for name, version in recorded.items()])
        companions = [] if target.cannot_resume else own
        recipe = Recipe.of(target.adapter, target.release, companions, pins)
        if recorded:
            recipe = replace(recipe, folder=environments.folder_holding(recorded) or recipe.folder)
        if failure := self._failed_recipes.get(recipe.folder):
            raise failure
        try:
            return await self._in_use.enter_async_context(environments.using(recipe, self._say))
        except SetupError as error:
            self._failed_recipes[recipe.folder] = error
            raise

    def record_of(self, target: Target) -> TargetRecord:
        environment = self._environments.get(target)
        return TargetRecord(
            **target.name.model_dump(),
            packages=environment.packages if environment else {},
            python=environment.python_version if environment else None,
        )

    def previous(self, target: Target) -> Target | None:
        """The same target on the release before, among those in this run."""
        alike = [
            other
            for other in self.targets[: self.targets.index(target)]
            if (other.adapter.name, other.name.variant, other.backend)
            == (target.adapter.name, target.name.variant, target.backend)
        ]
        return alike[-1] if alike else None

    def launcher(self, target: Target, hash_seed: int = HASH_SEED) -> Launcher:
        python = self._environments[target].python
        key = (target.adapter.name, python, hash_seed)
        if key not in self._launchers:
            cold = self._wanted.cold
            self._launchers[key] = Launcher(target.adapter, python, hash_seed, self._folder(), cold)
        return self._launchers[key]

    async def retire(self, keep: Sequence[Target]) -> None:
        """Stop the servers that none of these targets uses. Each holds a framework in memory."""
        needed = {
            (t.adapter.name, self._environments[t].python) for t in keep if t in self._environments
        }
        for key in [key for key in self._launchers if key[:2] not in needed]:
            if launcher := self._launchers.pop(key, None):
                await launcher.close()

    def trial(
        self, target: Target, plan: Plan, evidence: Path, write: Callable[[Event], None]
    ) -> Trial:
        folder = self._folder()
        store = FolderStore(folder / "store")
        if self._postgres and target.backend.kind == "postgres":
            store = self._postgres.store(store.folder)
        return Trial(target, plan, folder, store, evidence, self._wanted.timeout, write)

    def _folder(self) -> Path:
        self._folders += 1
        return self._scratch / str(self._folders)
