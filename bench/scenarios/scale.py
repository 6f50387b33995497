"""Many clients, and many partitions: our costs must grow no faster than stock's.

Compare the ratio in each small case with that in the large one.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import Cache, Case, Claim, Dataset, Load, Profile, checked
from iobench.tables import RangeTable

QUERY = "SELECT count(pad) AS result FROM parted"

# Adding a partition takes time in proportion to its siblings, so use two levels.
SIBLINGS = 100


def partitioned_table(partitions: int, blocks_each: int) -> str:
    sql = ["CREATE TABLE parted (p int, pad char(900)) PARTITION BY RANGE (p)"]
    for n in range(partitions):
        if n % SIBLINGS == 0:
            sql.append(
                f"CREATE TABLE group{n // SIBLINGS} PARTITION OF parted "
                f"FOR VALUES FROM ({n}) TO ({n + SIBLINGS}) PARTITION BY LIST (p)"
            )
        sql.append(
            f"CREATE TABLE p{n} PARTITION OF group{n // SIBLINGS} FOR VALUES IN ({n}) "
            "WITH (fillfactor = 10);"  # one row to a block
            f"INSERT INTO p{n} SELECT {n}, '' FROM generate_series(1, {blocks_each})"
        )
    return ";".join(sql)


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
        yield Case(
            f"{partitions} partitions",
            Dataset(partitioned_table(partitions, blocks // partitions), 2 * blocks),
            Cache.PAGE_CACHE,
            [Load("scans", checked(QUERY, blocks), (QUERY, "Seq Scan"), transactions=3)],
            settings={"max_locks_per_transaction": "256"},
            claims=claims,
        )
