"""Progress bars, for a terminal and for a notebook."""

from __future__ import annotations

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Union


@dataclass(frozen=True)
class Progress:
    activity: str  # "Exporting shard 2 of 3"
    fraction: float
    text: str  # "64 % · 1.10 GB/s · 0.8 s left"


Listener = Callable[[Progress], object]
# None is a bar where someone is watching, True a bar anywhere, and False none.
ProgressChoice = Union[bool, Listener, None]

_QUIET_SECONDS = 0.3  # so that a loop of quick reads does not flicker


class _TerminalBar:
    def __init__(self) -> None:
        self._is_shown = False

    def show(self, progress: Progress) -> None:
        bar = "#" * int(progress.fraction * 20)
        self._is_shown = True
        # Wrapping is off meanwhile, or a narrow terminal would scroll with every update.
        self._put(f"\r\x1b[?7l{progress.activity} [{bar:-<20}] {progress.text}\x1b[K\x1b[?7h")

    def clear(self) -> None:
        if self._is_shown:
            self._put("\r\x1b[K")

    @staticmethod
    def _put(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)


class _NotebookBar:
    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, progress: Progress) -> None:
        words = f"{progress.activity}: {progress.text}"
        bar = f'<progress value="{progress.fraction}"></progress> {html.escape(words)}'
        self._display({"text/html": bar, "text/plain": words})

    def clear(self) -> None:
        if self._handle is not None:
            self._display({"text/html": "", "text/plain": ""})

    def _display(self, forms: dict[str, str]) -> None:
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        else:
            self._handle.update(forms, raw=True)


def _is_in_notebook() -> bool:
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _bar_for(choice: bool | None) -> _TerminalBar | _NotebookBar | None:
    if choice is False or sys.stderr is None:
        return None
    if _is_in_notebook():
        return _NotebookBar()
    return _TerminalBar() if choice or sys.stderr.isatty() else None


@contextmanager
def listener_for(choice: ProgressChoice) -> Iterator[Listener]:
    """For one piece of work. Its bar goes when that ends."""
    if callable(choice):
        yield choice
        return
    bar, start = _bar_for(choice), time.monotonic()

    def show(progress: Progress) -> None:
        if bar is not None and (choice or time.monotonic() - start >= _QUIET_SECONDS):
            bar.show(progress)

    try:
        yield show
    finally:
        if bar is not None:
            bar.clear()
