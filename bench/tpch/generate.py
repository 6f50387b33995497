"""Usage: generate.py SCALE DIRECTORY

Write TPC-H's tables there, and print a psql script that loads them and makes a view of
each query.  This runs in an environment of its own; see requirements.txt.
"""

import importlib
import sys
from pathlib import Path


def main(scale: float, directory: Path) -> None:
    database = importlib.import_module("duckdb").connect()
    database.execute(f"CALL dbgen(sf = {scale})")

    for table, definition in database.sql("SELECT table_name, sql FROM duckdb_tables()").fetchall():
        path = directory / f"{table}.csv"
        database.table(table).write_csv(str(path), header=False)
        quoted = str(path).replace("'", "''")
        print(f"{definition}\n\\copy {table} FROM '{quoted}' (FORMAT csv)")

    for number, query in database.sql("FROM tpch_queries()").fetchall():
        print(f"CREATE VIEW q{number} AS {query}")


if __name__ == "__main__":
    main(float(sys.argv[1]), Path(sys.argv[2]))
