"""Tables and queries that several scenarios share."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .model import Dataset, Load, Profile, checked

ROWS_PER_BLOCK = 30

SCANS = {
    "index": ("Index Scan", {"enable_seqscan": "off", "enable_bitmapscan": "off"}),
    "bitmap": ("Bitmap Heap Scan", {"enable_seqscan": "off", "enable_indexscan": "off"}),
    "sequential": ("Seq Scan", {"enable_indexscan": "off", "enable_bitmapscan": "off"}),
}

# How the rank of a row's value relates to its position i among n rows.
ORDERS = {
    "uniform": "hashint4(i)",
    "linear_10": "i + hashint4(i) / 2147483648.0 * 0.05 * {n}",
}


@dataclass(frozen=True)
class RangeTable:
    """Rows at fillfactor 25, after Tomas Vondra's tests of I/O methods.

    Column a holds each number below `rows` once, so any range of it has a
    known sum to check.
    """

    name: str
    blocks: int
    order: str = "uniform"
    emulated: bool = False
    tablespace: str = "emulated"  # if so, which of those on that device

    @classmethod
    def usual(cls, profile: Profile, order: str = "uniform", emulated: bool = False) -> RangeTable:
        name = f"{order}_emulated" if emulated else order
        return cls(name, profile.blocks(120_000, 10_000_000 // ROWS_PER_BLOCK), order, emulated)

    @property
    def rows(self) -> int:
        return self.blocks * ROWS_PER_BLOCK

    @property
    def settings(self) -> dict[str, str]:
        """The default shared_buffers, unless the table is too small to overflow it."""
        return {"shared_buffers": str(min(16_384, self.blocks // 7))}

    @property
    def dataset(self) -> Dataset:
        tablespace = f"TABLESPACE {self.tablespace}" if self.emulated else ""
        order = ORDERS[self.order].format(n=self.rows)
        sql = f"""
            CREATE TABLE {self.name} (a int, b text) WITH (fillfactor = 25) {tablespace};
            INSERT INTO {self.name}
            SELECT row_number() OVER (ORDER BY {order}, i) - 1, lpad(i::text, 32, '0')
            FROM generate_series(1, {self.rows}) i ORDER BY i;
            CREATE INDEX ON {self.name} (a) {tablespace};
        """
        return Dataset(sql, self.blocks * 11 // 10, self.emulated)

    def scans(self, kind: str, rows: int, clients: int = 1) -> Load:
        """Scan random ranges of so many rows; clients never share a range."""
        node, settings = SCANS[kind]
        share = self.rows // clients
        rows = min(rows, share)

        def query(low: str) -> str:
            return (
                f"SELECT count(b) + sum(a - {low}) AS result FROM {self.name} "
                f"WHERE a >= {low} AND a < {low} + {rows}"
            )

        script = f"\\set low :client_id * {share} + random(0, {share - rows})\n"
        script += checked(query(":low"), rows * (rows + 1) // 2)
        return Load(f"{kind} scans", script, (query("0"), node), clients, settings=settings)

    def one_scan(self, kind: str, rows: int, clients: int = 1) -> Load:
        return replace(self.scans(kind, rows, clients), transactions=1)

    def point_reads(self, clients: int) -> Load:
        return replace(self.scans("index", 1, clients), name="point reads")


def pgbench_tables(blocks: int) -> Dataset:
    """pgbench's own tables.  A unit of scale is 100,000 rows in 1,640 blocks."""
    scale = max(1, blocks // 1640)
    return Dataset("", scale * 1920, pgbench_scale=scale)
