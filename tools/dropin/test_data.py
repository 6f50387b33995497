"""Data directories and WAL move between stock and the fork, both ways."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

from pgfork.cluster import Cluster, Scratch, unprivileged
from pgfork.process import capture
from pgfork.project import ForkError
from safety.support import BINDIR, SCAN, SUM, ServerTest

STOCK = Path(os.environ["STOCK_TEST_BINDIR"])


class Data(ServerTest):
    def test_a_directory_moves_after_a_clean_stop_or_a_crash(self):
        cluster = self.new_cluster(STOCK)
        expected = int(SUM)
        for ending in (signal.SIGINT, signal.SIGQUIT, signal.SIGINT):
            for bindir in (BINDIR, STOCK):
                cluster = replace(cluster, bindir=bindir)
                with cluster.running({}) as server:
                    self.assertEqual(int(cluster.sql(SCAN)), expected)
                    cluster.sql("UPDATE t SET n = n + 1")
                    expected += 1000
                    server.send_signal(ending)
                    server.wait()
        for bindir in (BINDIR, STOCK):
            report = capture([bindir / "pg_checksums", "--check", "--pgdata", cluster.data])
            self.assertRegex(report.decode(), r"Bad checksums:\s+0")

    def replicate(self, sender, receiver):
        primary = self.new_cluster(sender)
        scratch = Scratch(self.scratch.path.parent, self.janitor)
        standby = Cluster(receiver, scratch.path / "data", scratch)
        with primary.running({}):
            backup = [receiver / "pg_basebackup", "-R", "-cfast", "-N", "-D", standby.data]
            capture(unprivileged(scratch.path, backup), env=primary.environment)
            with standby.running({}):
                primary.sql("UPDATE t SET n = 2 * n")
                self.eventually(lambda: standby.sql(SCAN) == str(2 * int(SUM)), "it has arrived")
                self.assertEqual(standby.sql("SELECT pg_promote()"), "t")
                self.assertEqual(standby.sql(f"UPDATE t SET n = n / 2; {SCAN}"), SUM)

    def test_stock_streams_to_the_fork(self):
        self.replicate(STOCK, BINDIR)

    def test_the_fork_streams_to_stock(self):
        self.replicate(BINDIR, STOCK)

    def test_the_way_back_with_the_server_down(self):
        fork = self.new_cluster(BINDIR)
        stock = replace(fork, bindir=STOCK)
        every_setting = "SELECT name FROM pg_settings"
        with stock.running({}):
            theirs = stock.sql(every_setting).split()
        with fork.running({}):
            fork.sql("CREATE EXTENSION pg_io_workers; ALTER SYSTEM SET io_workers = 5")
            for name in set(fork.sql(every_setting).split()) - set(theirs):
                value = fork.sql(f"SHOW {name}")
                fork.sql(f"ALTER SYSTEM SET {name} = '{value}'")
                with open(fork.data / "postgresql.conf", "a") as file:
                    print(f"  {name.upper()}\t'{value}'  # by hand", file=file)

        with self.assertRaisesRegex(ForkError, "unrecognized configuration"), stock.running({}):
            pass

        command = [sys.executable, BINDIR / "pg_io_to_stock", "--fix", "--stopped", fork.data]
        capture([*command, "--postgres", STOCK / "postgres"], cwd=self.scratch.path)
        with stock.running({}):
            self.assertEqual(stock.sql(SCAN), SUM)
            self.assertEqual(stock.sql("SHOW io_workers"), "5")
            stock.sql("DROP EXTENSION pg_io_workers")
