"""Package the binaries that "meson test" installs, and use them somewhere else."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from pgfork.cluster import Cluster, Scratch
from pgfork.janitor import Janitor
from pgfork.package import assemble
from pgfork.process import capture

from .test_servers import BINDIR, needs_binaries


@needs_binaries
@unittest.skipUnless(shutil.which("patchelf"), "needs patchelf")
class Package(unittest.TestCase):
    def check(self, deb, unpack, prefix_pattern):
        with Janitor() as janitor, mock.patch.dict(os.environ, LD_LIBRARY_PATH=""):
            scratch = Scratch(Path(tempfile.gettempdir()), janitor)
            installed = shutil.copytree(BINDIR.parent, scratch.path / "first", symlinks=True)
            main, symbols = assemble(installed, "18.6", deb, scratch.path / "dist")
            capture(
                ["sha256sum", "--check", f"{main}.sha256", f"{symbols}.sha256"], cwd=main.parent
            )

            elsewhere = scratch.path / "else where"
            elsewhere.mkdir()
            for path in (main, symbols):
                capture(unpack(path, elsewhere))
            [prefix] = elsewhere.glob(prefix_pattern)
            self.assertGreater(len(list(elsewhere.rglob(".build-id/*/*.debug"))), 100)
            self.assertNotIn(b".debug_info", capture(["readelf", "-S", prefix / "postgres"]))
            self.assertIn(f"libpq.so.5 => {prefix}/..", capture(["ldd", prefix / "psql"]).decode())

            cluster = Cluster(prefix, scratch.path / "data", scratch)
            cluster.create()
            with cluster.running({}):
                query = "CREATE EXTENSION pg_io_workers; SELECT max_workers FROM pg_io_worker_pool"
                self.assertEqual(cluster.sql(query), "32")
            return capture(["dpkg-deb", "--field", main]).decode() if deb else None

    def test_tarball(self):
        self.check(False, lambda path, target: ["tar", "-xf", path, "-C", target], "*/bin")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "needs dpkg-dev")
    def test_deb(self):
        fields = self.check(
            True, lambda path, target: ["dpkg-deb", "-x", path, target], "opt/*/18/bin"
        )
        self.assertIn("Package: postgresql-io-pool-18\n", fields)
        self.assertRegex(fields, r"Depends: .*libicu")
        self.assertNotIn("libpq", fields)
