"""A cold parallel scan of pgbench_accounts, as a share of what fio gets from the disk.

After CYBERTEC's "Better I/O performance with AIO".
"""

from collections.abc import Iterator

from iobench.model import BEST_STOCK, Cache, Case, Claim, Load, Profile, checked
from iobench.tables import pgbench_tables

QUERY = "SELECT count(bid) AS result FROM pgbench_accounts"


def cases(profile: Profile) -> Iterator[Case]:
    dataset = pgbench_tables(profile.blocks(100_000, 2**27))
    parallel = {
        "max_parallel_workers_per_gather": str(min(8, profile.cores)),
        "parallel_setup_cost": "0",
    }
    load = Load(
        "scans",
        checked(QUERY, dataset.pgbench_scale * 100_000),
        (QUERY, "Parallel Seq Scan"),
        transactions=1,
        settings=parallel,
    )
    yield Case(
        "count(bid)",
        dataset,
        Cache.COLD,
        [load],
        fio_table="pgbench_accounts",
        claims=[Claim("fork", BEST_STOCK, 0.95)],
    )
