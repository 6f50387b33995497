"""Bitmap scans of a fast tablespace and a slow one at once.

The slow one has 4 channels of 2 ms, and must not hold the fast one back.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import BEST_STOCK, Cache, Case, Claim, Dataset, Device, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    fast = RangeTable.usual(profile)
    slow = RangeTable("slow", fast.blocks // 4, emulated=True)
    dataset = Dataset(
        fast.dataset.sql + slow.dataset.sql,
        fast.dataset.blocks + slow.dataset.blocks,
        emulated=True,
    )
    loads = [
        replace(fast.scans("bitmap", 1000), name="fast tablespace"),
        replace(slow.scans("bitmap", 100, 2), name="slow tablespace"),
    ]
    yield Case(
        "both at once",
        dataset,
        Cache.COLD,
        loads,
        {0: Device(2000, 4)},
        fast.settings,
        claims=[Claim("fork", BEST_STOCK, 0.95, load.name) for load in loads],
    )
