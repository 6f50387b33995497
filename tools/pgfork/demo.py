"""./fork run: show the pool growing under a load and shrinking after it."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .cluster import Cluster, Scratch
from .janitor import Janitor
from .process import step
from .project import ForkError, Project
from .watch import Display, State, states

LOAD_SECONDS = 10
IDLE_TIMEOUT_SECONDS = 5
CLIENTS = 4
BLOCKS = 60_000  # several times shared_buffers

SETUP = f"""
CREATE EXTENSION pg_io_workers;
CREATE TABLE t (a int, pad char(900)) WITH (fillfactor = 10);
INSERT INTO t SELECT a, '' FROM generate_series(1, {BLOCKS}) a ORDER BY random();
CREATE INDEX ON t (a);
VACUUM (FREEZE, ANALYZE) t;
CHECKPOINT;
"""

BITMAP_SCAN = f"""
\\set low random(1, {BLOCKS - 1000})
SELECT count(pad) FROM t WHERE a BETWEEN :low AND :low + 1000;
"""


def has_direct_io(directory: Path) -> bool:
    try:
        os.close(os.open(directory / "probe", os.O_CREAT | os.O_RDWR | os.O_DIRECT))
    except (AttributeError, OSError):
        return False
    return True


def run_demo(project: Project, prefix: Path) -> None:
    if shutil.disk_usage(project.work).free < 3 * BLOCKS * 8192:
        raise ForkError(f"the scratch cluster needs 1.5 GB free in {project.work}")

    with Janitor() as janitor:
        scratch = Scratch(project.work, janitor)
        cluster = Cluster(prefix / "bin", scratch.path / "data", scratch)
        settings = {
            "io_worker_idle_timeout": f"{IDLE_TIMEOUT_SECONDS}s",
            "enable_seqscan": "off",
            "enable_indexscan": "off",
            "max_parallel_workers_per_gather": "0",
        }
        step("Loading a scratch cluster")
        cluster.create()
        with cluster.running({"fsync": "off", "wal_level": "minimal", "max_wal_senders": "0"}):
            cluster.sql(SETUP)

        if has_direct_io(scratch.path):
            step("Using direct I/O, so that reads go to the disk instead of the page cache")
            settings["debug_io_direct"] = "data"
        else:
            step("This file system has no direct I/O; cached reads may need no more workers")
        script = scratch.path / "scan.sql"
        script.write_text(BITMAP_SCAN)

        with (
            cluster.running(settings),
            states(cluster.bindir / "psql", 0.5, env=cluster.environment) as pool,
        ):
            display = Display()

            def follow(until: Callable[[State], bool]) -> None:
                for state in pool:
                    display.show(state)
                    if until(state):
                        break
                display.keep()

            step("No load yet")
            began = time.monotonic()
            follow(lambda _: time.monotonic() - began > 1)

            step(f"{CLIENTS} pgbench clients run bitmap scans for {LOAD_SECONDS} s")
            pgbench = subprocess.Popen(
                [
                    cluster.bindir / "pgbench",
                    "-n",
                    f"-c{CLIENTS}",
                    f"-T{LOAD_SECONDS}",
                    "-f",
                    script,
                ],
                env=cluster.environment,
                stdout=subprocess.DEVNULL,
            )
            with janitor.watching(pgbench):
                follow(lambda _: pgbench.poll() is not None)
            if pgbench.returncode != 0:
                raise ForkError("pgbench failed")

            step(f"The load has ended; the idle timeout is {IDLE_TIMEOUT_SECONDS} s for this run")
            follow(lambda state: state.running <= state.minimum)
            peak = cluster.sql("SELECT peak_workers FROM pg_io_worker_pool")
            step(f"The pool peaked at {peak} workers and is back at its minimum; cleaning up")
