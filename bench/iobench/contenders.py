"""The servers to compare: a set of binaries, and settings for it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pgfork.process import capture

OURS = "fork"
CONTROL = "fork-control"
ALONE = "fork-alone"  # runs only the first of a case's loads
SHORTCUTS = ("cached", "hint", "yield", "overtake", "burst", "dense")
FIXED_POOLS = (2, 3, 8, 16, 32)
LOOK_AHEADS = (64, 256)
QUICK = (OURS, CONTROL, "stock-3", "stock-sync")


@dataclass(frozen=True)
class Contender:
    name: str
    prefix: Path
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def bindir(self) -> Path:
        return self.prefix / "bin"

    def build(self) -> dict[str, str]:
        """Say what these binaries are, and how they were compiled."""
        build = {"version": capture([self.bindir / "postgres", "--version"]).decode().strip()}
        if (self.bindir / "pg_config").exists():
            flags = capture([self.bindir / "pg_config", "--cflags"]).decode().split()
            build["flags"] = " ".join(sorted({f for f in flags if re.match(r"-(O|m|flto)", f)}))
        return build


def without(shortcuts: Sequence[str]) -> dict[str, str]:
    return {"io_worker_shortcuts": ",".join(name for name in SHORTCUTS if name not in shortcuts)}


def built_in(fork: Path, stock: Path) -> list[Contender]:
    return [
        Contender(OURS, fork),
        Contender(CONTROL, fork),
        Contender(ALONE, fork),
        Contender("fork-sync", fork, {"io_method": "sync"}),
        *(Contender(f"fork-no-{name}", fork, without([name])) for name in SHORTCUTS),
        Contender("fork-no-lookahead", fork, {"io_lookahead": "off"}),
        Contender("fork-pool-only", fork, without(SHORTCUTS)),
        Contender("stock-sync", stock, {"io_method": "sync"}),
        *(
            Contender(
                f"stock-sync-{depth}",
                stock,
                {"io_method": "sync", "effective_io_concurrency": str(depth)},
            )
            for depth in LOOK_AHEADS
        ),
        Contender("stock-io_uring", stock, {"io_method": "io_uring"}),
        *(Contender(f"stock-{size}", stock, {"io_workers": str(size)}) for size in FIXED_POOLS),
    ]


def parse_contender(text: str) -> Contender:
    """Parse NAME=PREFIX[,setting=value...].  A value may be a list, with commas."""
    head, *pairs = re.split(r",\s*(?=[A-Za-z_][\w.]*\s*=)", text)
    name, _, prefix = (part.strip() for part in head.partition("="))
    if not name or not prefix or "," in name:
        raise argparse.ArgumentTypeError(f'"{text}" is not NAME=PREFIX[,setting=value...]')
    settings = {}
    for pair in pairs:
        setting, _, value = pair.partition("=")
        settings[setting.strip()] = value.strip()
    return Contender(name, Path(prefix).expanduser().absolute(), settings)
