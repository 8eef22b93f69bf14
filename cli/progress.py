"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import contextlib
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from resume_conform.reports.screen import Screen


class ProgressDisplay:
    def __init__(self, console: Console, bar: Progress) -> None:
        self._console = console
        self._bar = bar
        self._task = bar.add_task("Starting", total=None, count="")
        self._announced: set[str] = set()

    def say(self, news: str) -> None:
        self._bar.update(self._task, description=news, total=None, count="")
        self._announce(news)

    def advance(self, done: int, total: int, target: str) -> None:
        description = f"Running {target}"
        self._bar.update(
            self._task,
            description=description,
            completed=done,
            total=total,
            count=f"{done}/{total}",
        )
        self._announce(description)

    def _announce(self, news: str) -> None:
        if self._bar.disable and news not in self._announced:
            self._announced.add(news)
            Screen(self._console).line(news)


@contextlib.contextmanager
def showing_progress() -> Iterator[ProgressDisplay]:
    console = Console(stderr=True, highlight=False)
    with Progress(
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=12),
        TextColumn("{task.fields[count]}"),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=5,
        disable=not console.is_interactive,
    ) as bar:
        yield ProgressDisplay(console, bar)
