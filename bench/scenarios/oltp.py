"""TPC-B and select-only transactions inside shared buffers, where AIO must cost nothing."""

from collections.abc import Iterator

from iobench.model import Cache, Case, Claim, Load, Profile, checked
from iobench.tables import pgbench_tables

SELECT = "SELECT aid + 0 * abalance AS result FROM pgbench_accounts WHERE aid = :aid"


def cases(profile: Profile) -> Iterator[Case]:
    dataset = pgbench_tables(profile.blocks(6600, 164_000))
    scale = dataset.pgbench_scale
    select = f"\\set aid random(1, {scale * 100_000})\n" + checked(SELECT, ":aid")
    tpcb = f"""
        \\set bid random(1, {scale})
        \\set tid random(1, {scale * 10})
        \\set delta random(-5000, 5000)
        BEGIN;
        {select}
        UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
        UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
        UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
        INSERT INTO pgbench_history VALUES (:tid, :bid, :aid, :delta, now());
        END;
    """
    plan = (SELECT.replace(":aid", "1"), "Index Scan")
    settings = {"shared_buffers": str(2 * dataset.blocks), "synchronous_commit": "off"}
    for name, script in (("select-only", select), ("TPC-B", tpcb)):
        yield Case(
            name,
            dataset,
            Cache.SHARED_BUFFERS,
            [Load("transactions", script, plan, profile.cores)],
            settings=settings,
            writes=script is tpcb,
            claims=[Claim("fork", "stock-3", 1)],
        )
