import os
import signal
import tempfile
import time
import unittest
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pgfork.cluster import Cluster, Scratch
from pgfork.janitor import Janitor

BINDIR = Path(os.environ.get("FORK_TEST_BINDIR", ""))
needs_binaries = unittest.skipUnless("FORK_TEST_BINDIR" in os.environ, "run through meson test")

# The table is several times the size of shared_buffers, and every read needs a worker.
SETTINGS = {"shared_buffers": "1MB", "io_worker_shortcuts": "", "autovacuum": "off"}
TABLE = """
    CREATE TABLE t (n int, pad char(900)) WITH (fillfactor = 10);
    INSERT INTO t SELECT n, '' FROM generate_series(1, 1000) n;
    ANALYZE t;
    VACUUM (FREEZE);
"""
SCAN, SUM = "SELECT sum(n) FROM t", "500500"


@contextmanager
def stopped(pids):
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


class ServerTest(unittest.TestCase):
    def setUp(self):
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.janitor = self.stack.enter_context(Janitor())
        self.scratch = Scratch(Path(tempfile.gettempdir()), self.janitor)

    def new_cluster(self, bindir=BINDIR):
        cluster = Cluster(bindir, self.scratch.path / "data", self.scratch)
        cluster.create()
        with cluster.running({}):
            cluster.sql(TABLE)
        return cluster

    def eventually(self, condition, what):
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"timed out waiting until {what}")
            time.sleep(0.05)
