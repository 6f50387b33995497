import os
import shutil
from unittest import mock

from pgfork import upstream
from pgfork.project import ForkError

from .fake_project import FakeProjectTest


class Sources(FakeProjectTest):
    def setUp(self):
        super().setUp()
        self.pin = upstream.Pin.read(self.project)
        self.site = self.scratch / "site"
        (self.site / "v18.6").mkdir(parents=True)
        self.official = self.site / "v18.6" / self.pin.filename
        self.cache = self.scratch / "cache" / "postgresql-io-pool"
        self.debian = mock.Mock(side_effect=ForkError("no mirror"))
        for name, value in (("OFFICIAL_SITE", self.site.as_uri()), ("from_debian", self.debian)):
            patcher = mock.patch.object(upstream, name, value)
            patcher.start()
            self.addCleanup(patcher.stop)

    def test_the_variable_comes_first(self):
        self.assertEqual(upstream.find_tarball(self.pin), self.tarball.resolve())
        self.debian.assert_not_called()

    def test_a_wrong_checksum_leaves_no_tree(self):
        self.tarball.write_bytes(b"not it")
        with self.assertRaisesRegex(ForkError, "wrong checksum for PG_TARBALL"):
            upstream.pristine_tree(self.project)
        self.assertEqual([path for path in self.project.work.iterdir() if path.is_dir()], [])

    def test_a_missing_file_is_named(self):
        os.environ["PG_TARBALL"] = "/nonexistent"
        with self.assertRaisesRegex(ForkError, "/nonexistent, which is not a file"):
            upstream.find_tarball(self.pin)

    def test_debian_then_the_official_site_then_the_cache(self):
        del os.environ["PG_TARBALL"]
        shutil.copy(self.tarball, self.official)
        self.assertEqual(upstream.find_tarball(self.pin), self.cache / self.pin.filename)
        self.official.unlink()
        self.assertEqual(upstream.find_tarball(self.pin), self.cache / self.pin.filename)
        self.debian.assert_called_once()

    def test_a_broken_download_is_not_kept(self):
        del os.environ["PG_TARBALL"]
        self.official.write_bytes(self.tarball.read_bytes()[:50])
        with self.assertRaisesRegex(ForkError, "(?s)no mirror.*official site: wrong checksum"):
            upstream.find_tarball(self.pin)
        self.assertEqual(list(self.cache.iterdir()), [])

    def test_a_bad_pin_is_explained(self):
        self.write("upstream.ini", "[postgresql]\nversion = 18.6\n")
        with self.assertRaisesRegex(ForkError, "upstream.ini: No option 'sha256'"):
            upstream.Pin.read(self.project)
