"""Writes whose time goes into reading cold leaves, parent rows and out-of-line values."""

from collections.abc import Iterator
from dataclasses import replace

from iobench.model import Case, Dataset, Load, Profile, checked
from iobench.statements import cold, on_emulated_device, write_load

NEW_ENTRY = "g, md5(g::text)::uuid, hashint8(g)::bigint * 233 + 500000000000, md5((-g)::text)"
NEW_ENTRIES = f"SELECT {NEW_ENTRY} FROM generate_series(700001, 700800) g"
TAGGED = "INSERT INTO tagged SELECT g, ARRAY[md5(g::text), md5((-g)::text)] FROM generate_series"

LEDGER = Dataset(
    """
    SELECT setseed(0.3);
    CREATE TABLE account (id int PRIMARY KEY, pad text);
    INSERT INTO account SELECT g, repeat('a', 400) FROM generate_series(1, 150000) g;
    CREATE TABLE posting (account int REFERENCES account);

    CREATE TABLE entry (id int PRIMARY KEY, token uuid, at bigint, ref text);
    INSERT INTO entry
    SELECT g, md5(g::text)::uuid, random() * 1e12, md5((-g)::text)
    FROM generate_series(1, 700000) g;
    CREATE UNIQUE INDEX ON entry (token);
    CREATE INDEX ON entry (at);
    CREATE INDEX ON entry (ref)
    """,
    blocks=32_000,
    # A relative name is in the data directory, and so is copied with it.
    last_sql=f"""
    SELECT format($$COPY ({NEW_ENTRIES}) TO %L$$, current_setting('data_directory') || '/new-rows')
    \\gexec
    """,
)

REPORTED = Dataset(
    f"""
    SELECT setseed(0.4);
    CREATE TABLE blob (id int PRIMARY KEY, data text);
    ALTER TABLE blob ALTER data SET STORAGE EXTERNAL;
    INSERT INTO blob SELECT g, repeat(md5(g::text), 200) FROM generate_series(1, 8000) g;

    CREATE TABLE parent (id int PRIMARY KEY);
    INSERT INTO parent SELECT generate_series(1, 50000);
    CREATE TABLE child (parent int, pad text);
    INSERT INTO child SELECT 1 + random() * 49999, repeat('k', 200) FROM generate_series(1, 300000);
    CREATE INDEX ON child (parent);
    ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent ON DELETE CASCADE;

    CREATE TABLE tagged (id int, tags text[]);
    {TAGGED}(1, 300000) g;
    CREATE INDEX tagged_tags ON tagged USING gin (tags)
    """,
    blocks=32_000,
    last_sql=f"{TAGGED}(300001, 300600) g",  # which stay in the pending list
)

COPY = Load("copy", "COPY entry FROM 'new-rows';", None, transactions=1)
ONE_ROW = Load(
    "one row at a time",
    "\\set g random(1000000, 2000000000)\n"
    f"INSERT INTO entry SELECT {NEW_ENTRY} FROM (SELECT :g AS g) s;",
    None,
    transactions=200,
    # Otherwise each would wait for the log, on another disk.
    settings={"synchronous_commit": "off"},
)
FLUSH = Load(
    "pending-flush",
    checked("SELECT (gin_clean_pending_list('tagged_tags') > 0)::int AS result", 1),
    None,
    transactions=1,
)

STATEMENTS = {
    "insert": (LEDGER, 8, 800, f"INSERT INTO entry {NEW_ENTRIES}"),
    "update": (LEDGER, 6, 500, "UPDATE entry SET ref = md5(ref) WHERE id <= 500"),
    "delete": (
        LEDGER,
        6,
        1000,
        "DELETE FROM entry WHERE id = ANY (ARRAY(SELECT id FROM entry ORDER BY at LIMIT 1000))",
    ),
    "foreign-key": (
        LEDGER,
        6,
        1500,
        "INSERT INTO posting SELECT 1 + abs(hashint4(g)) % 150000 FROM generate_series(1, 1500) g",
    ),
    "on conflict": (
        LEDGER,
        5,
        1000,
        f"""INSERT INTO entry SELECT {NEW_ENTRY}
        FROM (SELECT 1 + n * 104729 % 800000 FROM generate_series(1, 1000) n) s (g)
        ON CONFLICT (id) DO UPDATE SET at = excluded.at""",
    ),
    "cascade": (REPORTED, 5, 200, "DELETE FROM parent WHERE id <= 200"),
    "blob-delete": (REPORTED, 5, 500, "DELETE FROM blob WHERE id % 16 = 0"),
}


def case(dataset: Dataset, load: Load, gain: float, direct: bool = False) -> Case:
    made = cold(on_emulated_device(dataset), load, "stock-3", gain, direct=direct)
    return replace(made, writes=True)


def cases(profile: Profile) -> Iterator[Case]:
    yield case(LEDGER, COPY, 8)
    if not profile.choose(False, True):
        return

    yield case(LEDGER, COPY, 5, direct=True)
    yield case(LEDGER, ONE_ROW, 2)
    for name, (dataset, gain, rows, statement) in STATEMENTS.items():
        yield case(dataset, write_load(name, statement, rows), gain)
    yield case(REPORTED, FLUSH, 5)
