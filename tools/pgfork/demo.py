"""./fork run: everyday statements with and without look-ahead, and then the pool."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .cluster import Cluster, Scratch
from .janitor import Janitor
from .process import step
from .project import ForkError, Project
from .session import connect, value

LOAD_SECONDS = 8
IDLE_TIMEOUT_SECONDS = 3
CLIENTS = 4
BLOCKS = 60_000  # several times shared_buffers

SETUP = f"""
CREATE EXTENSION pg_buffercache;
CREATE EXTENSION pg_io_workers;
CREATE TABLE t (a int, pad char(900)) WITH (fillfactor = 10);
INSERT INTO t SELECT a, '' FROM generate_series(1, {BLOCKS}) a ORDER BY random();
CREATE INDEX ON t (a);
CREATE TABLE token AS SELECT gen_random_uuid() AS id FROM generate_series(1, 1000000);
CREATE INDEX ON token (id);
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
"""

STATEMENTS = {
    "A page of 100 rows": "SELECT pad FROM t WHERE a > 5000 ORDER BY a LIMIT 100",
    "A range of 3,000 rows": "SELECT pad FROM t ORDER BY a DESC LIMIT 3000",
    "A join for 1,000 rows": "SELECT pad FROM generate_series(1, 1000) g JOIN t ON a = g",
    "Inserting 1,000 UUIDs": "INSERT INTO token SELECT * FROM unnest("
    "ARRAY(SELECT gen_random_uuid() FROM generate_series(1, 1000)))",
}

BITMAP_SCAN = f"""
\\set low random(1, {BLOCKS - 1000})
SELECT count(pad) FROM t WHERE a BETWEEN :low AND :low + 1000;
"""


def cold_milliseconds(cluster: Cluster, statement: str, settings: dict[str, str]) -> float:
    with connect(cluster, settings) as connection:
        for (path,) in connection.execute(
            "SELECT pg_relation_filepath(oid) FROM pg_class, pg_buffercache_evict_relation(oid) "
            "WHERE oid >= 16384 AND relkind IN ('r', 'i')"
        ).fetchall():
            with open(cluster.data / path, "rb") as file:
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        began = time.perf_counter()
        connection.execute(statement)
        return 1000 * (time.perf_counter() - began)


def show_statements(cluster: Cluster) -> None:
    step("Everyday statements, cold, on this disk, with default settings; the best of 3 runs")
    print(f"{'':<24}{'as on stock':>12}{'reading ahead':>15}")
    for name, statement in STATEMENTS.items():
        runs = [
            [cold_milliseconds(cluster, statement, each) for each in ({"io_lookahead": "off"}, {})]
            for _ in range(3)
        ]
        stock, ours = map(min, zip(*runs))
        print(f"{name:<24}{stock:>9.1f} ms{ours:>12.1f} ms{stock / ours:>7.1f} times", flush=True)


def has_direct_io(directory: Path) -> bool:
    try:
        os.close(os.open(directory / "probe", os.O_CREAT | os.O_RDWR | os.O_DIRECT))
    except (AttributeError, OSError):
        return False
    return True


@contextmanager
def watching(cluster: Cluster) -> Iterator[None]:
    command = [sys.executable, str(cluster.bindir / "pg_io_watch"), "--interval=0.5"]
    with cluster.scratch.janitor.watching(subprocess.Popen(command, env=cluster.environment)):
        yield


def show_pool(cluster: Cluster) -> None:
    script = cluster.scratch.path / "scan.sql"
    script.write_text(BITMAP_SCAN)

    step(f"{CLIENTS} pgbench clients run bitmap scans for {LOAD_SECONDS} s")
    pgbench = subprocess.Popen(
        [cluster.bindir / "pgbench", "-n", f"-c{CLIENTS}", f"-T{LOAD_SECONDS}", "-f", script],
        env=cluster.environment,
        stdout=subprocess.DEVNULL,
    )
    with cluster.scratch.janitor.watching(pgbench), watching(cluster):
        if pgbench.wait() != 0:
            raise ForkError("pgbench failed")

    step(f"The load has ended; the idle timeout is {IDLE_TIMEOUT_SECONDS} s for this run")
    with watching(cluster):
        while value(cluster, "SELECT running_workers > min_workers FROM pg_io_worker_pool"):
            time.sleep(0.5)
        time.sleep(1)
    peak = value(cluster, "SELECT peak_workers FROM pg_io_worker_pool")
    step(f"The pool peaked at {peak} workers and is back at its minimum; cleaning up")


def run_demo(project: Project, prefix: Path) -> None:
    if shutil.disk_usage(project.work).free < 3 * BLOCKS * 8192:
        raise ForkError(f"the scratch cluster needs 1.5 GB free in {project.work}")

    with Janitor() as janitor:
        scratch = Scratch(project.work, janitor)
        cluster = Cluster(prefix / "bin", scratch.path / "data", scratch)
        step("Loading a scratch cluster")
        cluster.create()
        with cluster.running({"fsync": "off", "wal_level": "minimal", "max_wal_senders": "0"}):
            cluster.sql(SETUP)
        with cluster.running({}):
            show_statements(cluster)

        settings = {
            "io_worker_idle_timeout": f"{IDLE_TIMEOUT_SECONDS}s",
            "enable_seqscan": "off",
            "enable_indexscan": "off",
            "max_parallel_workers_per_gather": "0",
        }
        if has_direct_io(scratch.path):
            step("Now with direct I/O, which is not the default: most buffered reads skip the pool")
            settings["debug_io_direct"] = "data"
        else:
            step("This file system has no direct I/O; cached reads may need no more workers")
        with cluster.running(settings):
            show_pool(cluster)
