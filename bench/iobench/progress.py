"""A progress bar with an estimate of the time left."""

from __future__ import annotations

import shutil
import sys
import time

BAR_WIDTH = 20


class Progress:
    """Counts work in guessed seconds, and corrects the guess as runs finish."""

    def __init__(self, total: float) -> None:
        self.total = total
        self.done = 0.0
        self._began = time.monotonic()
        self._shown = ""

    def show(self, heading: str, detail: str) -> None:
        """On a terminal, redraw; in a log, write a line for each new heading."""
        # A minute of prior belief keeps the first few runs from swaying the estimate.
        pace = (time.monotonic() - self._began + 60) / (self.done + 60)
        minutes = (self.total - self.done) * pace / 60
        bar = "#" * int(BAR_WIDTH * self.done / max(self.total, 1e-9))
        line = f"[{bar:<{BAR_WIDTH}}] about {max(1, round(minutes))} min left; {heading}"
        if sys.stderr.isatty():
            line = f"{line}; {detail}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
        elif heading != self._shown:
            print(line, file=sys.stderr, flush=True)
        self._shown = heading

    def clear(self) -> None:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
