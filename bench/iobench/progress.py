"""A progress bar with an estimate of the time left."""

from __future__ import annotations

import sys

from tqdm import tqdm


class Progress:
    """Counts work in guessed seconds.  In a log, it writes a line for each heading instead."""

    def __init__(self, total: float) -> None:
        self.done = 0.0
        self._total = total
        self._heading = ""
        self._bar = tqdm(
            total=total,
            bar_format="[{bar:20}] {remaining} left; {desc}",
            smoothing=0,
            leave=False,
            dynamic_ncols=True,
            disable=None,
        )

    def show(self, heading: str, detail: str) -> None:
        if not self._bar.disable:
            self._bar.n = min(self.done, self._total)
            self._bar.set_description_str(f"{heading}; {detail}")
        elif heading != self._heading:
            print(f"[{self.done / self._total:.0%}] {heading}", file=sys.stderr, flush=True)
        self._heading = heading

    def clear(self) -> None:
        self._bar.clear()
