"""Many clients, and many partitions: our costs must grow no faster than stock's.

Compare the ratio in each small case with that in the large one.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import Cache, Case, Claim, Dataset, Load, Profile, checked
from iobench.tables import RangeTable

QUERY = "SELECT count(pad) AS result FROM parted"


def cases(profile: Profile) -> Iterator[Case]:
    claims = [Claim("fork", "stock-3", 0.95)]
    table = RangeTable.usual(profile)
    for clients in profile.choose([20], [50, 500]):
        # Not by time, most of which would go on connecting.
        each = max(1, int(4000 * profile.seconds) // clients)
        yield Case(
            f"{clients} clients",
            table.dataset,
            Cache.PAGE_CACHE,
            [replace(table.scans("bitmap", 100, clients), transactions=each)],
            settings={**table.settings, "max_connections": str(clients + 20)},
            claims=claims,
        )

    blocks = 30_000
    for partitions in profile.choose([], [100, 10_000]):
        rows = blocks // partitions  # one to a block
        sql = "CREATE TABLE parted (p int, pad char(900)) PARTITION BY LIST (p);" + "".join(
            f"CREATE TABLE p{n} PARTITION OF parted FOR VALUES IN ({n}) WITH (fillfactor = 10);"
            f"INSERT INTO p{n} SELECT {n}, '' FROM generate_series(1, {rows});"
            for n in range(partitions)
        )
        yield Case(
            f"{partitions} partitions",
            Dataset(sql, 2 * blocks),
            Cache.PAGE_CACHE,
            [Load("scans", checked(QUERY, blocks), (QUERY, "Seq Scan"), transactions=3)],
            settings={"max_locks_per_transaction": "256"},
            claims=claims,
        )
