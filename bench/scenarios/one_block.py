"""Cached reads of one block each, where the cost of signalling a worker dominates."""

from collections.abc import Iterator

from iobench.model import BEST_STOCK, Cache, Case, Claim, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    table = RangeTable.usual(profile)
    for clients in profile.choose([1], [1, 2 * profile.cores]):
        yield Case(
            f"{clients} client{'s' * (clients > 1)}",
            table.dataset,
            Cache.PAGE_CACHE,
            [table.scans("bitmap", table.blocks // 60, clients)],
            settings={**table.settings, "io_combine_limit": "1"},
            claims=[Claim("stock-3", "stock-sync", None), Claim("fork", BEST_STOCK, 0.95)],
        )
