"""The steps of the insert benchmark, from a cold cache, with eager autovacuum.

After Mark Callaghan's results for 18 beta 1, where more workers raised the CPU
time of point queries.  His runs take hours; these are a miniature.
"""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import BEST_STOCK, Cache, Case, Claim, Dataset, Device, Load, Profile, checked
from iobench.statements import on_emulated_device

ROWS_PER_BLOCK = 75
CUSTOMERS = 1000
BATCH = 50

SETTINGS = {
    "autovacuum": "on",
    "autovacuum_naptime": "1s",
    "autovacuum_vacuum_cost_delay": "0",
    "autovacuum_vacuum_scale_factor": "0",
    "autovacuum_vacuum_insert_scale_factor": "0",
    "synchronous_commit": "off",
    "max_wal_size": "4GB",
}


def insert(table: str, count: int) -> str:
    return (
        f"INSERT INTO {table} (customer, price, note) SELECT i % {CUSTOMERS}, "
        f"hashint4(i), lpad(i::text, 60) FROM generate_series(1, {count}) i"
    )


def insert_batch(table: str) -> str:
    """As the benchmark's clients do, send new values each time, and as a list."""
    rows = ", ".join(
        f"(abs(hashint4(:seed + {i})) % {CUSTOMERS}, hashint4(-:seed - {i}), lpad('', 60))"
        for i in range(BATCH)
    )
    statement = f"INSERT INTO {table} (customer, price, note) VALUES {rows}"
    return f"\\set seed random(1, 2000000000)\n{counted(statement)}"


def counted(statement: str) -> str:
    return checked(
        f"WITH done AS ({statement} RETURNING 1) SELECT count(*) AS result FROM done", BATCH
    )


def cases(profile: Profile) -> Iterator[Case]:
    blocks = profile.blocks(24_000, 200_000_000 // ROWS_PER_BLOCK)
    rows = blocks * ROWS_PER_BLOCK
    dataset = Dataset(
        f"""
        CREATE TABLE purchases (id bigserial PRIMARY KEY, customer int, price int, note text);
        CREATE TABLE unindexed (id bigserial PRIMARY KEY, customer int, price int, note text);
        {insert("purchases", rows)};
        CREATE INDEX ON purchases (customer, price);
    """,
        blocks * 3 // 2,
    )
    seconds = 3 * profile.seconds  # long enough for autovacuum to join in

    # Writers delete the oldest rows, and readers keep to the newer half.
    oldest = f"SELECT id FROM purchases ORDER BY id LIMIT {BATCH} FOR UPDATE SKIP LOCKED"
    churn = insert_batch("purchases") + counted(
        f"DELETE FROM purchases WHERE id = ANY (ARRAY({oldest}))"
    )
    point = "SELECT count(note) AS result FROM purchases WHERE id = :id"
    ranged = (
        "SELECT count(note) AS result FROM (SELECT note FROM purchases "
        "WHERE customer = :id ORDER BY price LIMIT 10) s"
    )
    index = "CREATE INDEX ON purchases (price, customer);"

    def reads(name: str, query: str, ids: str, expected: int) -> Load:
        script = f"\\set id random({ids})\n" + checked(query, expected)
        return Load(name, script, (query.replace(":id", "1"), "Index Scan"), 4, seconds=seconds)

    steps = {
        "load": [Load("inserts", insert_batch("unindexed"), None, 4)],
        "create index": [Load("index builds", index, None, transactions=1)],
        "inserts and deletes": [Load("writes", churn, (oldest, "Index Scan"), 4, seconds=seconds)],
    }
    for writes in profile.choose([1000], [100, 1000]):
        beside = Load("writes", churn, None, rate=max(writes / BATCH, 5 / seconds), seconds=seconds)
        steps[f"range queries, {writes} writes a second"] = [
            reads("range queries", ranged, f"0, {CUSTOMERS - 1}", 10),
            beside,
        ]
        steps[f"point queries, {writes} writes a second"] = [
            reads("point queries", point, f"{rows // 2}, {rows}", 1),
            beside,
        ]

    for name, loads in steps.items():
        if not profile.choose(name.startswith(("point", "create")), True):
            continue
        buffers = 2 * dataset.blocks if name == "load" else min(16_384, blocks // 2)
        case = Case(
            name,
            dataset,
            Cache.SHARED_BUFFERS if name == "load" else Cache.COLD,
            loads,
            settings={**SETTINGS, "shared_buffers": str(buffers)},
            writes=True,
            claims=[Claim("fork", BEST_STOCK, 0.95)],
        )
        yield case

        if name.endswith("1000 writes a second") and profile.choose(False, True):
            yield replace(
                case,
                name=f"{loads[0].name} on a full device",
                dataset=on_emulated_device(dataset),
                device={0: Device(1000, 2)},
                claims=[Claim("fork", "stock-3", 0.97)],
            )
        if name != "inserts and deletes":
            continue
        # With room at the device they stop before the index is cached, which in the
        # benchmark's I/O-bound setting it never is.  Four clients fill two channels.
        brief = replace(loads[0], transactions=max(1, blocks // 1200))
        for channels, load, gain in ((64, brief, 2), (2, loads[0], 0.97)):
            yield replace(
                case,
                name=f"{name}, 1 ms, {channels} channels",
                dataset=on_emulated_device(dataset),
                loads=[load],
                device={0: Device(1000, channels)},
                claims=[Claim("fork", "stock-3", gain)],
            )
