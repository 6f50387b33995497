"""One run: a fresh server, a case's loads, and what they achieved and cost."""

from __future__ import annotations

import json
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pgfork.cluster import Cluster
from pgfork.process import capture
from pgfork.project import ForkError

from . import pagecache, processes
from .contenders import ALONE, Contender
from .data import OWN_RELATIONS, DataStore, Loaded
from .device import NO_DELAY
from .host import compile_preload
from .model import Cache, Case, Load
from .pgbench import Pgbench, Transaction, session_environment
from .results import LoadResult, PoolSample, Run
from .stats import percentile

COMMON_SETTINGS = {"jit": "off", "max_parallel_workers_per_gather": "0", "autovacuum": "off"}
WATCH_SECONDS = 0.1
# Long enough to touch all of shared_buffers, whose first use faults it in.
WARM_UP_SECONDS = 0.3
# Many more could not connect in that time.
WARM_UP_CLIENTS = 32

BLOCKS_READ = "SELECT sum(blks_read) FROM pg_stat_database"
PREWARM = f"""
    CREATE EXTENSION IF NOT EXISTS pg_prewarm;
    SELECT pg_prewarm(oid) FROM pg_class WHERE {OWN_RELATIONS};
"""


@contextmanager
def watching_pool(cluster: Cluster, ours: bool, depth: bool, path: Path) -> Iterator[None]:
    """Log the pool's state to `path`.  Every contender pays for this alike."""
    columns = [
        "extract(epoch FROM clock_timestamp())",
        "(SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'io worker')",
        "(SELECT count(*) FROM pg_aios WHERE state = 'SUBMITTED')" if depth else "NULL",
        "target_workers, reason FROM pg_io_worker_pool" if ours else "NULL, NULL",
    ]
    script = path.with_suffix(".sql")
    script.write_text(f"SELECT {', '.join(columns)} \\watch {WATCH_SECONDS}\n")
    with open(path, "wb") as output:
        psql = subprocess.Popen(
            [*cluster.psql(), "-f", str(script)],
            env=cluster.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
    with cluster.scratch.janitor.watching(psql):
        while path.stat().st_size == 0 and psql.poll() is None:
            time.sleep(0.002)
        yield


def read_pool_samples(path: Path, began: float) -> list[PoolSample]:
    rows = [line.split("|") for line in path.read_text().splitlines()]
    return [
        PoolSample(
            round(float(row[0]) - began, 3),
            int(row[1]),
            int(row[2]) if row[2] else None,
            int(row[3]) if row[3] else None,
            row[4] or None,
        )
        for row in rows
        if len(row) == 5
    ]


def summarize(transactions: Sequence[Transaction], began: float, timeline: bool) -> LoadResult:
    first = min(t.ended - t.seconds for t in transactions)
    last = max(t.ended for t in transactions)
    latencies = sorted(1000 * t.seconds for t in transactions)
    by_tenth: dict[float, list[float]] = {}
    for transaction in transactions if timeline else ():
        by_tenth.setdefault(round(transaction.ended - began, 1), []).append(transaction.seconds)
    return LoadResult(
        transactions=len(transactions),
        per_second=len(transactions) / (last - first),
        p50_ms=percentile(latencies, 0.5),
        p99_ms=percentile(latencies, 0.99),
        latency_ms=[(at, 1000 * sum(each) / len(each)) for at, each in sorted(by_tenth.items())],
    )


def fio_scans_per_second(files: Sequence[Path]) -> float:
    """How many times a second can the device deliver these files, at best?"""
    names = ":".join(str(path).replace(":", "\\:") for path in files)
    report = capture(
        [
            "fio",
            "--name=ceiling",
            "--readonly",
            "--rw=read",
            "--direct=1",
            "--bs=1M",
            "--ioengine=libaio",
            "--iodepth=32",
            "--output-format=json",
            f"--filename={names}",
        ]
    )
    rate = json.loads(report[report.index(b"{") :])["jobs"][0]["read"]["bw_bytes"]
    return float(rate / sum(path.stat().st_size for path in files))


@dataclass(frozen=True)
class Bench:
    store: DataStore
    pgbench: Path  # the same client for every contender
    seconds: float
    settings: dict[str, dict[str, str]]  # each contender's, as its server reports them

    def check_plans(self, case: Case, contender: Contender) -> None:
        cluster = self.store.get(case.dataset, contender).cluster
        with cluster.running(self._settings(case, contender)):
            for load in case.loads:
                if load.plan:
                    statement, node = load.plan
                    plan = capture(
                        cluster.psql(),
                        env=session_environment(cluster, load),
                        stdin=f"EXPLAIN {statement}".encode(),
                    ).decode()
                    if node not in plan:
                        raise ForkError(f'the plan for {load.name} has no "{node}":\n{plan}')

    def _settings(self, case: Case, contender: Contender) -> dict[str, str]:
        known = self.settings[contender.name]
        pool = {name: value for name, value in case.pool_settings.items() if name in known}
        return {**COMMON_SETTINGS, **case.settings, **pool, **contender.settings}

    def _drive(
        self, cluster: Cluster, case: Case, loads: Sequence[Load], seed: int
    ) -> dict[str, list[Transaction]]:
        """Start each load and change the device at its time, until all are done."""
        waiting = sorted(loads, key=lambda load: load.start_second)
        changes = sorted(case.device.items())
        clients: list[Pgbench] = []
        began = time.monotonic()
        with ExitStack() as stack:
            while any([client.is_running() for client in clients]) or waiting:  # noqa: C419
                elapsed = time.monotonic() - began
                while self.store.device and changes and changes[0][0] <= elapsed:
                    self.store.device.set(changes.pop(0)[1])
                while waiting and waiting[0].start_second <= elapsed:
                    client = Pgbench(
                        self.pgbench,
                        cluster,
                        waiting.pop(0),
                        self.seconds,
                        1000 * seed + len(clients),
                    )
                    stack.enter_context(cluster.scratch.janitor.watching(client.process))
                    clients.append(client)
                time.sleep(0.01)
        return {client.load.name: client.transactions() for client in clients}

    def _prepare(self, case: Case, contender: Contender) -> Loaded:
        if self.store.device:
            self.store.device.set(NO_DELAY)
        loaded = self.store.get(case.dataset, contender)
        if case.writes:
            loaded = loaded.copy()
        files = loaded.files()
        cached = files if case.cache is not Cache.COLD else []
        if case.cached_table:
            cached = loaded.files(case.cached_table)
        pagecache.evict(sorted(set(files) - set(cached)))
        if cached:
            pagecache.warm(cached)
        return loaded

    def run(self, case: Case, contender: Contender, number: int) -> Run:
        """Measure once.  Contenders get the same queries in the same round."""
        loaded = self._prepare(case, contender)
        cluster = loaded.cluster
        known = self.settings[contender.name]
        ours = known.get("io_method") == "worker" and {"io_workers", "io_min_workers"} <= set(known)
        log = cluster.scratch.sockets / "pool.log"
        warm_up = []
        loads = case.loads[:1] if contender.name == ALONE else case.loads
        variables = {}
        if case.probes:
            library = compile_preload("oldprobes", cluster.scratch.path)
            variables = {"LD_PRELOAD": str(library), "PROBES": case.probes}

        with cluster.running(self._settings(case, contender), variables) as server:
            if ours:
                cluster.sql("CREATE EXTENSION IF NOT EXISTS pg_io_workers")
            if case.cache is Cache.SHARED_BUFFERS:
                cluster.sql(PREWARM)
            before = processes.usage_so_far(server.pid)
            if case.cache is Cache.PAGE_CACHE:
                load = case.loads[0]
                clients = min(load.clients, WARM_UP_CLIENTS)
                brief = replace(load, transactions=None, seconds=WARM_UP_SECONDS, clients=clients)
                warm_up = self._drive(cluster, case, [brief], 2 * number + 1)[brief.name]
            blocks = -int(cluster.sql(BLOCKS_READ))

            with watching_pool(cluster, ours, case.timeline and "io_method" in known, log):
                device = self.store.device if case.dataset.emulated else None
                served = device.served() if device else None
                began = time.time()
                done = self._drive(cluster, case, loads, 2 * number)
                served = device.served() - served if device and served else None
                time.sleep(case.linger_seconds)

            memory = processes.memory_mb(server.pid)
            blocks += int(cluster.sql(BLOCKS_READ))
            # A copy that was written to is thrown away, and needs no checkpoint.
            after = processes.stop(server, signal.SIGQUIT if case.writes else signal.SIGINT)

        queries = len(done[case.loads[0].name])
        check_blocks_read(case, blocks, queries)
        every = [transaction for each in done.values() for transaction in each]
        seconds = max(t.ended for t in every) - min(t.ended - t.seconds for t in every)
        return Run(
            contender=contender.name,
            round=number,
            loads={name: summarize(each, began, case.timeline) for name, each in done.items()},
            blocks_read=blocks,
            cpu_ms_per_query=1000 * (after.seconds - before.seconds) / (queries + len(warm_up)),
            switches_per_query=(after.switches - before.switches) / (queries + len(warm_up)),
            memory_mb=memory,
            pool=read_pool_samples(log, began),
            fio_per_second=fio_scans_per_second(loaded.files(case.fio_table))
            if case.fio_table
            else None,
            device_reads_per_query=served.reads / queries if served else None,
            device_depth=served.read_seconds / seconds if served else None,
        )


def check_blocks_read(case: Case, blocks: int, queries: int) -> None:
    """A few hundred blocks of catalogs are read in any case."""
    catalogs = 300
    # Autovacuum reads template1's too, and those that no query needs.
    visits = 3 if case.settings.get("autovacuum") == "on" else 1
    if case.cache is Cache.SHARED_BUFFERS and blocks > visits * catalogs + queries / 100:
        raise ForkError(f"{blocks} blocks were read, so the data was not in shared buffers")
    if case.cache is not Cache.SHARED_BUFFERS and blocks < min(catalogs, queries) + queries / 100:
        raise ForkError(f"only {blocks} blocks were read, so the data was in shared buffers")
