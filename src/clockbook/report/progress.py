"""Tell the person who is waiting what a build is doing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.status import Status
from rich.text import Text


@dataclass
class Step:
    """A step under way. Its ``remark`` is shown when it ends, in place of the time it took."""

    remark: str = ""


class Progress:
    """A line on standard error for each finished step and, on a terminal, a spinner."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, soft_wrap=True)
        self._spinner = Status("", console=self._console)
        self._running: list[str] = []

    @contextmanager
    def step(self, name: str) -> Iterator[Step]:
        """Show a step while it runs. Steps may overlap."""
        step, start = Step(), time.monotonic()
        self._running.append(name)
        self._refresh()
        try:
            yield step
        finally:
            self._running.remove(name)
            self._refresh()
        remark = step.remark or f"{time.monotonic() - start:.0f} s"
        self._console.print(f"{name:<42} {remark}", markup=False)

    def note(self, text: str) -> None:
        """Show a heading and, indented, the lines that follow it."""
        self._console.print(text.replace("\n", "\n  "), markup=False, emoji=False)

    def _refresh(self) -> None:
        if self._running and self._console.is_terminal:
            self._spinner.update(Text(", ".join(self._running)))
            self._spinner.start()
        elif self._console.is_terminal:
            self._spinner.stop()
