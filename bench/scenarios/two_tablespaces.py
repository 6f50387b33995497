"""Scans of a fast tablespace, or of cached data, beside a slow device.

The slow one has 4 channels of 2 ms, and must not hold the others back.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import BEST_STOCK, Cache, Case, Claim, Device, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    fast = RangeTable.usual(profile)
    slow = RangeTable("slow", fast.blocks // 4, emulated=True)
    dataset = fast.dataset + slow.dataset
    slow_scans = replace(slow.scans("bitmap", 100, 2), name="slow tablespace")
    loads = [replace(fast.scans("bitmap", 1000), name="fast tablespace"), slow_scans]
    bitmap = Case(
        "bitmap scans of both",
        dataset,
        Cache.COLD,
        loads,
        {0: Device(2000, 4)},
        fast.settings,
        claims=[
            Claim("fork", "fork-alone", 0.9),
            *(Claim("fork", BEST_STOCK, 0.95, load.name) for load in loads),
        ],
    )
    yield bitmap
    if profile.choose(False, True):
        settings = {**fast.settings, "debug_io_direct": "data"}
        yield replace(bitmap, name="bitmap scans of both, direct", settings=settings)

    seconds = 2 * profile.seconds
    beside = [replace(load, seconds=seconds) for load in (slow_scans, slow.point_reads(2))]
    scan = replace(fast.one_scan("sequential", 1000), start_second=seconds / 10)
    for state, cached in profile.choose([], [("cold", None), ("cached", fast.name)]):
        yield replace(
            bitmap,
            name=f"{state} sequential scan beside a full device",
            loads=[replace(scan, name="fast tablespace"), *beside],
            cached_table=cached,
            claims=[Claim("fork", BEST_STOCK, 0.95)],
        )
