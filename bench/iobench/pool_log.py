"""Sampling the pool of workers during a run.  Every contender pays for this alike."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from pgfork.cluster import Cluster
from pgfork.session import connect

from .results import PoolSample

WATCH_SECONDS = 0.1


@contextmanager
def watching_pool(cluster: Cluster, ours: bool, depth: bool) -> Iterator[list[PoolSample]]:
    """Yield a list that fills with samples, timed from the start of the block."""
    columns = [
        "(SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'io worker')",
        "(SELECT count(*) FROM pg_aios WHERE state = 'SUBMITTED')" if depth else "NULL",
        "target_workers, reason FROM pg_io_worker_pool" if ours else "NULL, NULL",
    ]
    query = f"SELECT {', '.join(columns)}"
    ended = threading.Event()

    with connect(cluster) as connection, ThreadPoolExecutor(1) as thread:
        samples = [PoolSample(0, *row) for row in connection.execute(query)]
        began = time.monotonic()

        def watch() -> None:
            while not ended.wait(WATCH_SECONDS):
                [row] = connection.execute(query)
                samples.append(PoolSample(round(time.monotonic() - began, 3), *row))

        watcher = thread.submit(watch)
        try:
            yield samples
        finally:
            ended.set()
        watcher.result()
