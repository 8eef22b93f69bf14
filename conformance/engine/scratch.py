"""The temporary folder in which a run's processes work."""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from resume_conform.conformance.errors import SetupError

# What is tested may make a socket under it, whose whole path can have 104 bytes, or may paste it
# into a shell command.
_USABLE_PATH = r"[\w./-]{1,48}"
_BYTES_NEEDED = 4 * 2**20

# `read` returns when the run ends in order and sends a line. If the controller is killed, it
# returns once the supervisors, which share the pipe, have ended their processes and gone too.
_REMOVE_LATER = 'read -r _; chmod -R u+rwx "$0" 2>/dev/null; rm -rf "$0" 2>/dev/null'


class Scratch:
    def __init__(self, path: Path, pipe: int) -> None:
        self.path = path
        self.pipe = pipe
        """The folder stays for as long as any process holds this open."""
        self._numbers = itertools.count(1)

    def new_folder(self) -> Path:
        """It has a `home` and a `tmp` folder inside."""
        self.check_space()
        folder = self.path / str(next(self._numbers))
        for name in ("home", "tmp"):
            (folder / name).mkdir(parents=True)
        return folder

    def check_space(self) -> None:
        """On a full disk a framework's writes fail, and we would blame it for what follows."""
        if shutil.disk_usage(self.path).free < _BYTES_NEEDED:
            raise SetupError(
                f"There is no space left in {self.path.parent}. Free some, or set TMPDIR."
            )


@contextlib.contextmanager
def scratch_folder() -> Iterator[Scratch]:
    """It is removed however this process ends, even by SIGKILL."""
    usual = os.path.realpath(tempfile.gettempdir())
    parent = usual if re.fullmatch(_USABLE_PATH, usual, re.ASCII) else "/tmp"
    path = Path(tempfile.mkdtemp(prefix="resume-conform-", dir=parent)).resolve()
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_LATER, path],
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    assert remover.stdin is not None
    try:
        yield Scratch(path, remover.stdin.fileno())
    finally:
        remover.communicate(b"\n")


def copy_folder(source: Path, copy: Path, *, keep_links: bool = True) -> None:
    """Sockets and pipes are left out, since they cannot be copied."""

    def special(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if path.is_socket() or path.is_fifo()]

    try:
        shutil.copytree(source, copy, symlinks=keep_links, ignore=special)
    except shutil.Error as errors:  # It lists every file that failed, and the first says enough.
        raise OSError(errors.args[0][0][2]) from None
