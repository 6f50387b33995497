"""Queries derived from TPC-H, at scale 0.5.  Stock needs five minutes for a cold round.

DuckDB generates the data and the queries.  These are not TPC-H results, and cannot be
compared with published ones.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from iobench.model import Cache, Case, Claim, Dataset, Profile
from iobench.statements import Query, cold, recorded
from pgfork.process import capture
from pgfork.project import Project
from pgfork.venv import environment_for

GENERATOR = Path(__file__).parents[1] / "tpch"
SCALE = 0.5
BLOCKS = 110_000

# These spend nearly all of their time on stock in nested loops over index scans.
PROBING = (5, 7, 8, 9, 19, 20)

INDEXES = """
    ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
    ALTER TABLE nation ADD PRIMARY KEY (n_nationkey);
    ALTER TABLE part ADD PRIMARY KEY (p_partkey);
    ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
    ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
    ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
    ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
    ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
    CREATE INDEX ON lineitem (l_partkey, l_suppkey);
    CREATE INDEX ON orders (o_custkey);
    CREATE INDEX ON partsupp (ps_suppkey)
"""


def generate(scratch: Path) -> str:
    directory = scratch / "tpch"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    python = environment_for(Project.here(), GENERATOR / "requirements.txt") / "python"
    return capture([python, GENERATOR / "generate.py", str(SCALE), directory]).decode()


def generate_on_emulated_device(scratch: Path) -> str:
    return f"SET default_tablespace = emulated;\n{generate(scratch)}"


def cases(profile: Profile) -> Iterator[Case]:
    queries = {n: Query(f"query {n}", f"TABLE q{n}", "Scan") for n in range(1, 23)}
    own_disk = recorded(Dataset(INDEXES, BLOCKS, generator=generate), list(queries.values()))
    slow = replace(own_disk, emulated=True, generator=generate_on_emulated_device)

    for number in profile.choose([19], list(queries)):
        probing = number in PROBING
        case = cold(slow, queries[number].load, "stock-3", 10 if probing else 0.95)
        yield replace(case, once=probing and number != 19, total="queries")

    for number, query in queries.items() if profile.choose(False, True) else ():
        probing = number in PROBING
        warm = Case(
            f"{query.name}, warm",
            own_disk,
            Cache.SHARED_BUFFERS,
            [query.load],
            settings={"shared_buffers": str(BLOCKS * 3 // 2)},
            claims=[Claim("fork", "stock-3", 0.95)],
        )
        for total, case in {
            "with direct I/O": cold(
                slow, query.load, "stock-3", 5 if probing else 0.95, direct=True
            ),
            "on the own disk": cold(own_disk, query.load, "stock-3", 1.5 if probing else 0.95),
            "warm": warm,
        }.items():
            yield replace(case, once=case is warm or case.direct_io, guests=False, total=total)
