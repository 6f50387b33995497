"""Where things are in the repository, and the error that users get to see."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


class ForkError(Exception):
    """A failure whose message names its cause; shown without a traceback."""


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def here(cls) -> Project:
        return cls(Path(__file__).resolve().parents[2])

    @property
    def patches(self) -> Path:
        return self.root / "patches"

    @property
    def work(self) -> Path:
        """Everything that ./fork makes, apart from the trees.  Safe to delete."""
        return self.root / ".work"

    def tree(self, stock: bool = False) -> Path:
        return self.root / "subprojects" / ("postgresql-stock" if stock else "postgresql")

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Wait until no other process is working on `name`."""
        self.work.mkdir(exist_ok=True)
        with open(self.work / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
