"""The storage that an application brings to a framework that only hands out snapshots."""

import os
import secrets
from pathlib import Path


class Snapshots:
    """Saves bytes atomically and does nothing more: no lock, and no record of what was used."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, data: bytes, name: str = "latest") -> None:
        draft = self._folder / f"{secrets.token_hex(4)}.tmp"
        draft.write_bytes(data)
        os.replace(draft, self._folder / f"{name}.json")

    def load(self, name: str = "latest") -> bytes | None:
        try:
            return (self._folder / f"{name}.json").read_bytes()
        except FileNotFoundError:
            return None
