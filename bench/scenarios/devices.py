"""One scan on emulated devices of many shapes, and with other kernels' probes.

No look-ahead suits them all, so stock's sync method gets the best of several.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from iobench.model import BEST_STOCK, BEST_SYNC, Cache, Case, Claim, Device, Load, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile, emulated=True)

    def case(name: str, load: Load, device: Device, *claims: Claim) -> Case:
        return Case(
            name, table.dataset, Cache.COLD, [load], {0: device}, table.settings, claims=claims
        )

    def bitmap(device: Device) -> Load:
        """Scan for about half a second, but no more than a tenth of the table."""
        rows = min(500_000 * device.channels // device.service_us, table.blocks // 10)
        return table.one_scan("bitmap", rows)

    slow = Device(4000, 64)
    yield case(
        "4 ms, 64 channels",
        table.one_scan("bitmap", table.blocks // 10),
        slow,
        Claim("fork", "stock-sync", 2.5),
        Claim("fork", BEST_SYNC, 0.9),
    )
    if not profile.choose(False, True):
        return

    for channels, service_us in product((2, 4, 8, 64), (100, 1000, 8000)):
        device = Device(service_us, channels)
        name = f"{service_us / 1000:g} ms, {channels} channels"
        yield case(name, bitmap(device), device, Claim("fork", BEST_SYNC, 0.95))

    # As many rows as blocks: 63% of the blocks hold one.
    dense = table.one_scan("bitmap", table.blocks)
    yield case("dense, 250 MB/s", dense, Device(100, 64, 250), Claim("fork", BEST_STOCK, 0.95))

    usual = Device(1000, 128)
    loads = {"bitmap": bitmap(usual), "sequential": table.one_scan("sequential", table.blocks)}
    for probes, (kind, load) in product(("refused", "old"), loads.items()):
        plain = case(f"{probes} probes, {kind}", load, usual, Claim("fork", "stock-sync", 0.95))
        yield replace(plain, probes=probes)
