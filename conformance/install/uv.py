"""Calls uv. All that we know of a package index comes this way, so the user's uv settings hold."""

import asyncio
import contextlib
import os
import sys
import tomllib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import platformdirs
import uv
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from resume_conform.conformance.errors import SetupError


class NoSolution(SetupError):
    """The index answered, and has nothing that meets the requirements."""


def cache_folder() -> Path:
    chosen = os.environ.get("RESUME_CONFORM_CACHE")
    folder = Path(chosen).absolute() if chosen else platformdirs.user_cache_path("resume-conform")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"Cannot use the cache {folder}: {error.strerror}. Set RESUME_CONFORM_CACHE to another."
        ) from None
    return folder


def python_request(allowed: str) -> str:
    """Our own interpreter if the framework runs on it, or else one for uv to find."""
    ours = ".".join(map(str, sys.version_info[:3]))
    return sys.executable if ours in SpecifierSet(allowed) else allowed


async def run(*arguments: str, requirements: Sequence[str] = ()) -> str:
    """Requirements go in on standard input, where none can be taken for an option."""
    environment = dict(os.environ)
    if "PIP_INDEX_URL" in environment and "UV_INDEX_URL" not in environment:
        environment.setdefault("UV_DEFAULT_INDEX", environment["PIP_INDEX_URL"])
    process = await asyncio.create_subprocess_exec(
        uv.find_uv_bin(),
        "--color=never",
        "--no-progress",
        *arguments,
        cwd=cache_folder(),  # Away from the [tool.uv] of whatever project the user stands in.
        env=environment,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, errors = await process.communicate("\n".join(requirements).encode())
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        raise _failure(errors.decode(errors="replace"))
    return output.decode()


def _failure(errors: str) -> SetupError:
    lines = [line.strip(" \u00d7\u2570\u251c\u2502\u2500\u25b6") for line in errors.splitlines()]
    said = " ".join(line for line in lines if line and not line.startswith("Using "))[:900]
    # With no index to ask, or one that turns us away, uv also finds "no solution".
    unreachable = ("Failed to fetch", "network was disabled", "could not be queried")
    if any(sign in said for sign in unreachable):
        return SetupError(f"Cannot reach the package index. uv said: {said}")
    return NoSolution(said) if "No solution found" in said else SetupError(f"uv failed: {said}")


async def newest(
    distribution: str, wanted: SpecifierSet, python: str, *, installable: bool = False
) -> tuple[Version, datetime | None] | None:
    """The newest release in a range, and when it was uploaded, if the index says.

    A yanked release or a pre-release counts only if the range names it. With `installable`, its
    dependencies must resolve too, and they may be pre-releases where nothing else will do.
    """
    own_prereleases = "allow" if wanted.prereleases else "disallow"
    try:
        lock = await run(
            "pip",
            "compile",
            "-",
            "--format=pylock.toml",
            f"--python={python_request(python)}",
            "--prerelease=if-necessary",
            f"--prerelease-package={distribution}={own_prereleases}",
            *([] if installable else ["--no-deps"]),
            requirements=[f"{distribution}{wanted}"],
        )
    except NoSolution:
        return None
    packages = {package["name"]: package for package in tomllib.loads(lock)["packages"]}
    package = packages[canonicalize_name(distribution)]
    files = [*package.get("wheels", []), package.get("sdist", {})]
    uploads = [file["upload-time"] for file in files if "upload-time" in file]
    return Version(package["version"]), min(uploads, default=None)
