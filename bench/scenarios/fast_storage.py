"""Bitmap scans of the machine's own disk with direct I/O, where every read needs a worker.

Too few workers leave a CPU idle, and too many spend it on waking each other.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import BEST_FIXED_POOL, BEST_STOCK, Cache, Case, Claim, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile)
    for name, clients in profile.choose([("1 client", 1)], [("1 client", 1), ("8 clients", 8)]):
        yield Case(
            name,
            table.dataset,
            Cache.COLD,
            [replace(table.scans("bitmap", 1000, clients), seconds=3 * profile.seconds)],
            settings={**table.settings, "debug_io_direct": "data"},
            claims=[Claim("fork", rival, 0.95) for rival in (BEST_FIXED_POOL, BEST_STOCK)],
        )
