"""fork() fails under a real limit on processes, which root is exempt from."""

import os
import pwd
import resource
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path
from unittest import mock

from .support import BINDIR, SCAN, SETTINGS, SUM, ServerTest, needs_binaries, stopped


@needs_binaries
@unittest.skipUnless(shutil.which("prlimit"), "needs prlimit")
class ProcessLimit(ServerTest):
    def setUp(self):
        super().setUp()
        self.as_owner = []
        bindir = self.use_real_account() if os.geteuid() == 0 else BINDIR
        cluster = self.new_cluster(bindir)
        self.server = self.stack.enter_context(
            cluster.running({**SETTINGS, "io_worker_launch_interval": "0"})
        )
        # Under the limit nobody can connect, so keep a session open.
        self.psql = self.stack.enter_context(
            subprocess.Popen(
                cluster.psql(),
                env=cluster.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        self.send("SET statement_timeout = '100s'; CREATE EXTENSION pg_io_workers")
        self.eventually(lambda: len(self.workers()) == 2, "the pool has started")

    def use_real_account(self):
        """Run servers as nobody, from a copy of the binaries that nobody can read."""
        nobody = pwd.getpwnam("nobody")
        self.as_owner = [
            "setpriv",
            f"--reuid={nobody.pw_uid}",
            f"--regid={nobody.pw_gid}",
            "--clear-groups",
        ]
        copy = self.scratch.path / "install"
        shutil.copytree(BINDIR.parent, copy, ignore=shutil.ignore_patterns("include", "*.a"))
        for directory in (self.scratch.path, self.scratch.sockets):
            subprocess.run(["chown", "-R", str(nobody.pw_uid), directory], check=True)
        libraries = next(copy.rglob("libpq.so.5")).parent
        self.stack.enter_context(mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(libraries)))
        self.stack.enter_context(
            mock.patch("pgfork.cluster.unprivileged", lambda _, command: [*self.as_owner, *command])
        )
        return copy / "bin"

    def send(self, sql):
        print(f"{sql};", file=self.psql.stdin, flush=True)

    def ask(self, sql):
        self.send(sql)
        return self.psql.stdout.readline().strip()

    def workers(self):
        pids = self.ask("SELECT string_agg(pid::text, ' ') FROM pg_io_workers")
        return [int(pid) for pid in pids.split()]

    def failures(self):
        return int(self.ask("SELECT failed_launches FROM pg_io_worker_pool"))

    def logged_failures(self):
        return Path(self.scratch.path / "server.log").read_text().count('fork "io_worker"')

    def limit(self, processes):
        value = "unlimited" if processes == resource.RLIM_INFINITY else processes
        command = ["prlimit", f"--pid={self.server.pid}", f"--nproc={value}:"]
        subprocess.run([*self.as_owner, *command], check=True)

    def lose_every_worker(self):
        self.limit(1)
        for pid in self.workers():
            os.kill(pid, signal.SIGINT)
        self.eventually(lambda: not self.workers(), "no worker is left")

    def test_above_the_minimum(self):
        self.limit(1)
        with stopped(self.workers()):
            self.send(SCAN)
            self.eventually(self.logged_failures, "growth has failed")
        self.assertEqual(self.psql.stdout.readline().strip(), SUM)

    def test_with_no_worker_left(self):
        began = time.monotonic()
        self.lose_every_worker()
        self.assertEqual(self.ask(SCAN), SUM)
        self.eventually(lambda: self.failures() >= 3, "the postmaster has tried again")
        failures, logged = self.failures(), self.logged_failures()
        seconds = time.monotonic() - began
        self.assertLessEqual(failures, 1 + seconds)
        self.assertLessEqual(logged, 1 + seconds / 30)

        self.limit(resource.getrlimit(resource.RLIMIT_NPROC)[0])
        self.eventually(lambda: len(self.workers()) == 2, "the pool is back")

        self.lose_every_worker()
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(120), 0)
