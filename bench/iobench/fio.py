"""What the disk can deliver, according to fio."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from pgfork.process import capture

from . import pagecache

# Neither is the faster everywhere, and a server may read either way.
WAYS = (
    ("--direct=1", "--ioengine=libaio", "--iodepth=32"),
    ("--direct=0", "--ioengine=psync"),
)


def scans_per_second(files: Sequence[Path]) -> float:
    """How many times a second can the device deliver these files, at best?"""
    names = ":".join(str(path).replace(":", "\\:") for path in files)
    job = ["--name=ceiling", "--readonly", "--rw=read", "--bs=1M", f"--filename={names}"]
    best = 0.0
    for way in WAYS:
        # Otherwise fio would count the time that it takes to drop them from the cache.
        pagecache.evict(files)
        report = capture(["fio", "--output-format=json", *job, "--invalidate=0", *way])
        best = max(best, json.loads(report[report.index(b"{") :])["jobs"][0]["read"]["bw_bytes"])
    return best / sum(path.stat().st_size for path in files)
