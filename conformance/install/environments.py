"""One cached environment for each release of a framework."""

import asyncio
import contextlib
import csv
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import filelock
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from resume_conform.adapters.declaration import Adapter
from resume_conform.conformance.errors import SetupError, UsageError
from resume_conform.conformance.install import uv

# Companions of one release are uploaded minutes to hours after it.
COMPANION_GRACE = timedelta(days=2)

MANIFEST = "resume-conform.json"
_DESCRIBE = (
    "import importlib.metadata as m, json, platform\n"
    "names = ((d.metadata['Name'], d.version) for d in reversed(list(m.distributions())))\n"
    "print('\\n' + json.dumps([platform.python_version(), {n: v for n, v in names if n}]))"
)


@dataclass(frozen=True)
class Environment:
    python: Path
    python_version: str
    packages: dict[str, str]


# The environments that this process is using. Each is checked once, however many targets share it.
_in_use: dict[Path, Environment] = {}


def environments_folder() -> Path:
    return uv.cache_folder() / "environments"


async def existing(python: Path) -> Environment:
    """Describe an environment of the user's, given its interpreter or its folder."""
    found = shutil.which(python / "bin" / "python" if python.is_dir() else python)
    if not found:
        raise UsageError(f"--python {python} is not a Python interpreter or a virtual environment.")
    try:
        # The path is not resolved, because a virtual environment's Python is a link out of it.
        environment = await _describe(Path(found).absolute())
    except (OSError, ValueError, TypeError, IndexError, subprocess.SubprocessError):
        raise UsageError(f"--python {python} does not run as Python 3.11 or later.") from None
    if not SpecifierSet(">=3.11").contains(
        environment.python_version.rstrip("+"), prereleases=True
    ):
        raise UsageError(f"--python {python} is {environment.python_version}; workers need 3.11.")
    return environment


async def _describe(python: Path) -> Environment:
    output = await asyncio.to_thread(
        subprocess.check_output,
        [str(python), "-I", "-B", "-c", _DESCRIBE],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=60,
    )
    version, packages = json.loads(output.splitlines()[-1])
    named = {str(canonicalize_name(name)): release for name, release in packages.items()}
    return Environment(python, version, dict(sorted(named.items())))


@dataclass(frozen=True)
class Recipe:
    adapter: Adapter
    release: str
    requirements: list[str]
    pins: Sequence[str]
    folder: Path

    @classmethod
    def of(
        cls, adapter: Adapter, release: str, companions: Sequence[str], pins: Sequence[str]
    ) -> "Recipe":
        framework = [f"{adapter.distribution}=={release}"] if adapter.distribution else []
        requirements = [*framework, *sorted(set(companions)), *sorted(set(pins))]
        interpreter = [os.path.realpath(sys.executable), sys.version, adapter.python]
        digest = hashlib.sha256(json.dumps([requirements, interpreter]).encode()).hexdigest()[:10]
        name = "-".join([adapter.name, *([release] if framework else []), digest])
        return cls(adapter, release, requirements, pins, environments_folder() / name)


@contextlib.asynccontextmanager
async def using(recipe: Recipe, say: Callable[[str], None]) -> AsyncIterator[Environment]:
    """Build the environment unless it is whole, and keep it from being pruned meanwhile."""
    folder = recipe.folder
    with contextlib.ExitStack() as stack:
        try:
            folder.parent.mkdir(exist_ok=True)
            fcntl.flock(stack.enter_context(users_file(folder).open("a")), fcntl.LOCK_SH)
            environment = _in_use.get(folder) or load_whole(folder)
            if not environment:
                say(f"Installing {recipe.adapter.name} {recipe.release}")
                async with filelock.AsyncFileLock(f"{folder}.lock", run_in_executor=False):
                    environment = load_whole(folder) or await _build(recipe)
        except OSError as error:
            raise SetupError(f"Cannot build an environment in {folder}: {error}.") from None
        _in_use[folder] = environment
        stack.callback(_in_use.pop, folder, None)
        yield environment


def cached() -> list[Path]:
    """Every folder in the cache, whether it is whole or not."""
    return sorted(path for path in environments_folder().glob("*") if path.is_dir())


def folder_holding(packages: Mapping[str, str]) -> Path | None:
    for folder in cached():
        environment = _load(folder)
        if environment and environment.packages == packages:
            return folder
    return None


def users_file(folder: Path) -> Path:
    """The file on which every run that uses or builds an environment holds a shared lock."""
    name = folder.name
    if name.startswith("."):  # A draft is named .ENVIRONMENT.RANDOM.
        name = name[1:].rpartition(".")[0]
    return folder.with_name(f"{name}.users")


def _load(folder: Path) -> Environment | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        return Environment(folder / "bin" / "python", manifest["python"], manifest["packages"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def load_whole(folder: Path) -> Environment | None:
    """The environment in a folder, or None if any file that was installed there is missing.

    Cache cleaners remove files piecemeal, and an upgraded system can take the interpreter away.
    Each package's RECORD lists its files. Bytecode may be missing, since Python makes it again.
    """
    environment = _load(folder)
    records = list(folder.glob("lib/*/site-packages/*.dist-info/RECORD"))
    if not environment or len(records) < len(environment.packages):
        return None
    files = [str(environment.python), str(folder / "pyvenv.cfg")]
    for record in records:
        site, rows = record.parent.parent, csv.reader(record.read_text("utf-8").splitlines())
        files += [f"{site}/{row[0]}" for row in rows if row and not row[0].endswith(".pyc")]
    return environment if all(map(os.path.exists, files)) else None


async def _build(recipe: Recipe) -> Environment:
    """Build an environment as a draft, and then rename it into place.

    A uv that outlives a killed run can then touch only a draft. A damaged environment stays until
    the draft is ready and is replaced by the same packages, because another run may be using it.
    """
    adapter, folder, requirements = recipe.adapter, recipe.folder, recipe.requirements
    for leftover in folder.parent.glob(f".{folder.name}.*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=f".{folder.name}.", dir=folder.parent, ignore_cleanup_errors=True
    ) as scratch:
        draft, damaged = Path(scratch, "new"), _load(folder)
        python = uv.python_request(adapter.python)
        await uv.run("venv", "--no-project", "--relocatable", f"--python={python}", str(draft))
        if damaged and damaged.packages:
            same = [f"{name}=={version}" for name, version in damaged.packages.items()]
            await _install(draft, same, dated=[], pins=[])
        elif requirements:
            await _install(draft, requirements, await _dated(adapter, recipe.release), recipe.pins)
        built = await _describe(draft / "bin" / "python")
        manifest = {"python": built.python_version, "packages": built.packages}
        (draft / MANIFEST).write_text(json.dumps(manifest | {"requirements": requirements}))
        if not load_whole(draft):
            raise SetupError(
                f"uv installed {folder.name} with files missing. Run 'uv cache clean'."
            )
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        draft.rename(folder)
    return replace(built, python=folder / "bin" / "python")


async def _dated(adapter: Adapter, release: str) -> list[str]:
    """The option that resolves companions as of a release's day, as today's often break it."""
    if not adapter.distribution:
        return []
    found = await uv.newest(adapter.distribution, SpecifierSet(f"=={release}"), adapter.python)
    if not found:
        raise UsageError(f"The package index has no release {release} of {adapter.distribution}.")
    return [f"--exclude-newer={(found[1] + COMPANION_GRACE).isoformat()}"] if found[1] else []


async def _install(
    venv: Path, requirements: list[str], dated: list[str], pins: Sequence[str]
) -> None:
    # A pin may be younger than the release. Lift the date for it, and then for what it needs.
    lifted = [f"--exclude-newer-package={Requirement(pin).name}=2999-01-01" for pin in pins]
    attempts = [dated + lifted, []] if dated and pins else [dated]
    for options in attempts:
        try:
            await uv.run(
                *("pip", "install", "--compile-bytecode", "--prerelease=if-necessary"),
                *(f"--python={venv}", *options, "-r", "-"),
                requirements=requirements,
            )
            return
        except uv.NoSolution as error:
            reason = f"Cannot install {', '.join(requirements)}. {error}"
    raise UsageError(reason) if pins else SetupError(reason)
