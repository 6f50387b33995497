"""Queries derived from TPC-H, cold, at scale 0.5.  Stock needs six minutes for a round.

DuckDB generates the data and the queries.  These are not TPC-H results, and cannot be
compared with published ones.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from iobench.model import Case, Dataset, Profile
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
        yield cold(slow, queries[number].load, "stock-3", 10 if number in PROBING else 0.95)

    for number in queries if profile.name == "full" else ():
        probing = number in PROBING
        yield cold(slow, queries[number].load, "stock-3", 5 if probing else 0.95, direct=True)
        yield cold(own_disk, queries[number].load, "stock-3", 1.5 if probing else 0.95)
