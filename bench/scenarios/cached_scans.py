"""Concurrent scans of separate partitions, all in the page cache.

After Jeff Davis's report to pgsql-hackers: workers spent their time verifying
checksums, and more of them made it worse.
"""

from collections.abc import Iterator

from iobench.model import Cache, Case, Claim, Dataset, Load, Profile, checked

PARTITIONS = 32
ROWS_PER_BLOCK = 81


def cases(profile: Profile) -> Iterator[Case]:
    # Over a quarter of shared_buffers each, so that scans use a ring of buffers.
    blocks = profile.blocks(PARTITIONS * 4500, PARTITIONS * 131_072) // PARTITIONS
    rows = blocks * ROWS_PER_BLOCK
    columns = ", ".join(f"c{i} int8" for i in range(9))
    sql = f"CREATE TABLE scanned ({columns}) PARTITION BY LIST (c0);" + "".join(
        f"CREATE TABLE part{n} PARTITION OF scanned FOR VALUES IN ({n});"
        f"INSERT INTO part{n} SELECT {n}{', i' * 8} FROM generate_series(1, {rows}) i;"
        for n in range(PARTITIONS)
    )
    dataset = Dataset(sql, PARTITIONS * blocks)
    scan = checked("SELECT count(*) AS result FROM part:n", rows)
    plan = ("SELECT count(*) FROM part0", "Seq Scan")
    claims = {
        1: [Claim("fork", "stock-3", 1)],
        32: [
            Claim("stock-3", "stock-sync", None),
            Claim("fork", "stock-sync", 1.05),
            Claim("fork", "fork-sync", 1),
        ],
    }
    for clients in profile.choose((1, 32), (1, 2, 4, 32)):
        # Each scan leaves its ring behind, so one partition alone would end up there.
        script = f"\\set n :client_id + {clients} * random(0, {PARTITIONS // clients - 1})\n{scan}"
        yield Case(
            f"{clients} client{'s' * (clients > 1)}",
            dataset,
            Cache.PAGE_CACHE,
            [Load("scans", script, plan, clients)],
            settings={"shared_buffers": str(min(16_384, blocks * 11 // 3))},
            claims=claims.get(clients, []),
        )
