"""Scans on an emulated device of 1 or 2 ms, buffered and with direct I/O.

With direct I/O the kernel cannot read ahead, so only the pool can help.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import BEST_FIXED_POOL, BEST_STOCK, Cache, Case, Claim, Device, Profile
from iobench.tables import RangeTable

WIDE = 128  # more channels than any contender can fill


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile, emulated=True)
    # In the usual table these make 12,000 and 3,500 reads.
    one = table.one_scan("bitmap", table.blocks * 119 // 1000)
    four = table.one_scan("bitmap", table.blocks * 305 // 10_000, 4)
    deep = replace(
        table.one_scan("bitmap", table.blocks // 20),
        settings={**one.settings, "effective_io_concurrency": "64"},
    )
    # As many rows as blocks: 63% of the blocks hold one.
    dense = table.one_scan("bitmap", table.blocks)
    sequential = table.one_scan("sequential", table.blocks)

    for name, load, device, pool_target, quick in (
        ("bitmap, 1 ms, 1 client", one, Device(1000, WIDE), 0.90, True),
        ("bitmap, 2 ms, 4 clients", four, Device(2000, WIDE), 0.90, False),
        ("bitmap, 1 ms, 4 channels", four, Device(1000, 4), 0.97, False),
        ("bitmap, 2 ms, deep", deep, Device(2000, WIDE), None, False),
        ("bitmap, 1 ms, dense", dense, Device(1000, WIDE), None, False),
        ("sequential, 1 ms", sequential, Device(1000, WIDE), None, False),
    ):
        if not profile.choose(quick, True):
            continue
        if load in (dense, sequential):
            claims = [Claim("fork", BEST_STOCK, 0.95)]
        else:
            claims = [Claim("fork", "stock-sync", 0.95), Claim("stock-3", "stock-sync", None)]
        buffered = Case(
            f"buffered, {name}",
            table.dataset,
            Cache.COLD,
            [load],
            {0: device},
            table.settings,
            claims=claims,
        )
        yield buffered
        if pool_target:
            yield replace(
                buffered,
                name=f"direct, {name}",
                settings={**table.settings, "debug_io_direct": "data"},
                claims=[Claim("fork", BEST_FIXED_POOL, pool_target)],
            )

    if profile.choose(False, True):
        yield Case(
            "direct, 24 clients at once",
            table.dataset,
            Cache.COLD,
            [replace(table.scans("bitmap", 100, 24), transactions=5)],
            {0: Device(2000, 32)},
            {**table.settings, "debug_io_direct": "data"},
            claims=[Claim("fork", "stock-32", 0.85, every_round=True)],
            rounds=20,
        )
