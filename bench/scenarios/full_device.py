"""Point reads beside scans or vacuum, on a device with 8 or 4 channels of 1 ms.

Look-ahead beyond what the device can serve is taken from everyone else.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import Cache, Case, Claim, Device, Load, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile, emulated=True)
    seconds = 2 * profile.seconds
    points = replace(table.point_reads(4), seconds=seconds)
    scans = replace(table.scans("bitmap", 200, 2), seconds=seconds)
    device = {0.0: Device(1000, 8)}

    beside_scans = Case(
        "beside bitmap scans",
        table.dataset,
        Cache.COLD,
        [points, scans],
        device,
        table.settings,
        claims=[
            Claim("stock-32", "stock-2", None),
            Claim("fork", "stock-3", 0.9),
            Claim("fork", "stock-3", 1.5, scans.name),
        ],
    )
    yield beside_scans
    if profile.choose(False, True):
        # Stock's 3 workers already overfill this one.
        narrow = replace(
            beside_scans,
            name="beside bitmap scans, 4 channels",
            device={0: Device(1000, 4)},
            claims=[Claim("fork", "stock-3", 0.95, load.name) for load in (points, scans)],
        )
        yield narrow

        other = RangeTable("other", table.blocks, emulated=True, tablespace="emulated_too")
        yield replace(
            narrow,
            name="beside another tablespace's scans, 4 channels",
            dataset=other.dataset + table.dataset,
            loads=[points, replace(other.scans("bitmap", 200, 2), seconds=seconds)],
        )

        # With direct I/O, the pool has by then grown to suit the scans alone.
        late = [replace(points, start_second=seconds / 2), replace(scans, seconds=1.5 * seconds)]
        joining = replace(
            beside_scans, name="joining bitmap scans", loads=late, claims=beside_scans.claims[1:]
        )
        yield joining
        yield replace(
            joining,
            name="joining bitmap scans, direct",
            settings={**table.settings, "debug_io_direct": "data"},
        )

        # The table is frozen, so this reads every block and writes none.
        vacuum = Load(
            "vacuum", f"VACUUM (DISABLE_PAGE_SKIPPING) {table.name};", None, transactions=1
        )
        yield Case(
            "beside vacuum",
            table.dataset,
            Cache.COLD,
            [points, vacuum],
            device,
            table.settings,
            claims=[Claim("fork", "stock-3", 0.9)],
        )
