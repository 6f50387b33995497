"""Tests that need the binaries which "meson test" installs."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from pgfork.janitor import has_ended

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
