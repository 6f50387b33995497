"""Idle, a burst, cached work, a device that slows down, and idle again.

Uses direct I/O, so that the pool's size is what matters, and an idle timeout
of 2 s, so that the day is short.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import Cache, Case, Device, Load, Profile, checked
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile, emulated=True)
    unit = profile.seconds
    scans = table.scans("bitmap", 200, 4)
    rows = table.blocks // 200
    # Unlike a sequential scan, this leaves its few blocks in shared buffers.
    first_rows = f"SELECT b FROM {table.name} WHERE ctid >= '(0,0)' LIMIT {rows}"
    query = f"SELECT count(b) AS result FROM ({first_rows}) s"
    loads = [
        replace(scans, name="burst", start_second=unit, seconds=2 * unit),
        Load(
            "cached work",
            checked(query, rows),
            (query, "Tid Range Scan"),
            start_second=3.5 * unit,
            seconds=3 * unit + 1,
            rate=200,
            settings={"enable_seqscan": "off"},
        ),
        replace(scans, name="device slows down", start_second=7 * unit + 1, seconds=5 * unit),
    ]
    yield Case(
        "one day",
        table.dataset,
        Cache.COLD,
        loads,
        device={
            0: Device(1000, 128),
            7 * unit + 1: Device(500, 4),
            9 * unit + 1: Device(4000, 128),
        },
        settings={**table.settings, "debug_io_direct": "data"},
        pool_settings={"io_worker_idle_timeout": "2s"},
        linger_seconds=3,
        timeline=True,
    )
