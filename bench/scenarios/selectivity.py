"""Index, bitmap and sequential scans over selectivities, cold and cached.

After Tomas Vondra's "Tuning AIO in PostgreSQL 18".  In uniform data a range is
scattered over the table; linear_10 is in order, with 10% of noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from iobench.model import BEST_STOCK, Cache, Case, Claim, Profile
from iobench.tables import RangeTable


def cases(profile: Profile) -> Iterator[Case]:
    scans = profile.choose(
        [("bitmap", 0.003), ("sequential", 0.1)],
        [
            ("index", 0.0003),
            ("index", 0.003),
            ("bitmap", 0.0003),
            ("bitmap", 0.003),
            ("bitmap", 0.03),
            ("sequential", 0.003),
            ("sequential", 0.1),
        ],
    )
    orders = profile.choose(["uniform"], ["uniform", "linear_10"])
    for order, cache, (kind, share) in product(orders, (Cache.PAGE_CACHE, Cache.COLD), scans):
        table = RangeTable.usual(profile, order)
        load = table.scans(kind, int(share * table.rows))
        cold = cache is Cache.COLD
        claims = [Claim("fork", BEST_STOCK, 0.95)]
        if (order, kind, share) == ("uniform", "bitmap", 0.003):
            claims.append(Claim("fork", "stock-sync", 0.95 if cold else 1.15))
        yield Case(
            f"{order}, {'cold' if cold else 'cached'}, {kind}, {100 * share:g}%",
            table.dataset,
            cache,
            # A second query would find the table partly cached.
            [replace(load, transactions=1) if cold else load],
            settings=table.settings,
            claims=claims,
        )
