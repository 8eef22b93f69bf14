"""A trial's store as the controller sees it: something to measure, copy and put back."""

import shutil
from pathlib import Path


class FolderStore:
    """Copies take the whole folder, since a SQLite file without its `-wal` may be empty."""

    dsn: str | None = None
    hosts: tuple[str, ...] = ()
    """Beyond loopback, what a worker must be able to reach."""
    secrets: tuple[str, ...] = ()
    """What must appear in no message or log."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def create(self) -> None:
        self.folder.mkdir()

    async def save(self, copy: Path) -> None:
        shutil.copytree(self.folder, copy, symlinks=True)

    async def restore(self, copy: Path) -> None:
        """To the same place, because a store may hold its own path."""
        shutil.rmtree(self.folder)
        shutil.copytree(copy, self.folder, symlinks=True)

    async def size(self) -> int:
        return sum(path.lstat().st_size for path in self.folder.rglob("*") if not path.is_dir())

    async def remove(self) -> None:
        """The folder goes with the trial's."""

    def files(self) -> tuple[str, ...]:
        paths = (path for path in self.folder.rglob("*") if not path.is_dir())
        return tuple(sorted(str(path.relative_to(self.folder)) for path in paths))
