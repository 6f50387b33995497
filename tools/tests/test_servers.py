"""Tests that need the binaries which "meson test" installs."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from pgfork.cluster import Cluster, Scratch
from pgfork.janitor import Janitor, has_ended
from pgfork.project import ForkError
from pgfork.watch import sparkline, states

BINDIR = Path(os.environ.get("FORK_TEST_BINDIR", ""))
needs_binaries = unittest.skipUnless("FORK_TEST_BINDIR" in os.environ, "run through meson test")

DOOMED = """
import sys, time
from pathlib import Path
from pgfork.cluster import Cluster, Scratch
from pgfork.janitor import Janitor

with Janitor() as janitor:
    scratch = Scratch(Path(sys.argv[2]), janitor)
    cluster = Cluster(Path(sys.argv[1]), scratch.path / "data", scratch)
    cluster.create()
    with cluster.running({}) as server:
        print(server.pid, flush=True)
        time.sleep(600)
"""


@needs_binaries
class CleanUp(unittest.TestCase):
    def test_nothing_is_left_even_after_sigkill(self):
        with (
            tempfile.TemporaryDirectory() as parent,
            subprocess.Popen(
                [sys.executable, "-c", DOOMED, BINDIR, parent], stdout=subprocess.PIPE
            ) as doomed,
        ):
            server = int(doomed.stdout.readline())
            self.assertFalse(has_ended(server))
            doomed.send_signal(signal.SIGKILL)
            deadline = time.monotonic() + 120
            while os.listdir(parent) and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assertEqual(os.listdir(parent), [])
            self.assertTrue(has_ended(server))


class Watch(unittest.TestCase):
    def test_any_value_above_zero_shows(self):
        self.assertEqual(sparkline([0, 0.1, 16, 32, 40], 32), " ▁▄██")
        self.assertEqual(sparkline([0, 0], 0), "  ")

    @needs_binaries
    def test_reads_the_pool_or_says_why_not(self):
        with Janitor() as janitor:
            scratch = Scratch(Path(tempfile.gettempdir()), janitor)
            cluster = Cluster(BINDIR, scratch.path / "data", scratch)
            cluster.create()

            def first_state(conninfo=None):
                with states(BINDIR / "psql", 0.05, conninfo, cluster.environment) as pool:
                    return next(pool)

            with cluster.running({"io_min_workers": "3"}):
                self.assertRaisesRegex(ForkError, "CREATE EXTENSION", first_state)
                cluster.sql(
                    'CREATE SCHEMA "odd; {x}"; CREATE EXTENSION pg_io_workers SCHEMA "odd; {x}"'
                )
                self.assertEqual(first_state().minimum, 3)
                with self.assertRaisesRegex(ForkError, "does not exist") as caught:
                    first_state("dbname=absent password=secret")
                self.assertNotIn("secret", str(caught.exception))
            with cluster.running({"io_method": "sync"}):
                self.assertRaisesRegex(ForkError, "io_method = sync", first_state)
