"""The server's clocks jump, the monotonic one too.  The host's are left alone."""

import os
import time
import unittest
from pathlib import Path
from unittest import mock

from .support import SCAN, SETTINGS, SUM, ServerTest, needs_binaries, stopped

LIBRARIES = sorted(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))


@needs_binaries
@unittest.skipUnless(LIBRARIES, "needs libfaketime")
class Jumps(ServerTest):
    def test_the_pool_still_grows_and_shrinks(self):
        cluster = self.new_cluster()
        offset = self.scratch.sockets / "offset"
        offset.write_text("+0")
        with mock.patch.dict(
            os.environ,
            LD_PRELOAD=str(LIBRARIES[0]),
            FAKETIME_TIMESTAMP_FILE=str(offset),
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="0",
            FAKETIME_DISABLE_SHM="1",
        ):
            self.stack.enter_context(cluster.running({**SETTINGS, "io_worker_idle_timeout": "1s"}))
        cluster.sql("CREATE EXTENSION pg_io_workers")

        def workers():
            return [int(pid) for pid in cluster.sql("SELECT pid FROM pg_io_workers").split()]

        for seconds in (86400, 3600, 3570):
            offset.with_suffix(".new").write_text(f"+{seconds}")
            offset.with_suffix(".new").replace(offset)
            ahead = float(cluster.sql("SELECT extract(epoch FROM now())")) - time.time()
            self.assertAlmostEqual(ahead, seconds, delta=14)

            self.assertEqual(cluster.sql(SCAN), SUM)
            self.eventually(lambda: len(workers()) == 2, "the pool is at its minimum")
            # Only new workers can serve this.
            with stopped(workers()):
                self.assertEqual(cluster.sql(f"SET statement_timeout = '100s'; {SCAN}"), SUM)
