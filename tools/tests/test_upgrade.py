import os
from unittest import mock

from pgfork import upstream
from pgfork.project import ForkError
from pgfork.tree import prepare
from pgfork.upgrade import upgrade

from .fake_project import LINES, FakeProjectTest


class Upgrade(FakeProjectTest):
    def setUp(self):
        super().setUp()
        prepare(self.project)

    def sources(self):
        paths = [self.project.root / "upstream.ini", *self.project.patches.rglob("*.patch")]
        return {path: path.read_bytes() for path in paths}

    def offer(self, **changed):
        tarball, digest = self.release("18.7", **changed)
        os.environ["PG_TARBALL"] = str(tarball)
        return digest

    def test_patches_follow_changes_in_their_context(self):
        moved = "top\n" + LINES.replace("line 3\n", "three\n")
        digest = self.offer(a=moved, meson=moved)
        upgrade(self.project, "18.7", digest.upper())
        self.assertEqual(upstream.Pin.read(self.project), upstream.Pin("18.7", digest))
        prepare(self.project)
        self.assertEqual(
            (self.tree / "src/a.c").read_text(),
            moved.replace("line 5\n", "first\n").replace("line 15\n", "second\n"),
        )
        self.assertIn("three\nline 4\nbuilt\n", (self.tree / "meson.build").read_text())
        self.assertEqual((self.tree / "src/new.c").read_text(), "new\n")

    def test_a_conflict_says_where_and_changes_nothing(self):
        before = self.sources()
        for name, line, where in (
            ("a", 15, '"Second" conflicts at src/a.c:15'),
            ("meson", 5, '"Build" conflicts at meson.build:5'),
        ):
            digest = self.offer(**{name: LINES.replace(f"line {line}\n", "theirs\n")})
            self.assertRaisesRegex(ForkError, where, upgrade, self.project, "18.7", digest)
            self.assertEqual(self.sources(), before)

    def test_takes_the_published_checksum_and_tarball(self):
        tarball, digest = self.release("18.7", b="new\n")
        site = self.scratch / "site" / "v18.7"
        site.mkdir(parents=True)
        tarball.rename(site / "postgresql-18.7.tar.bz2")
        (site / "postgresql-18.7.tar.bz2.sha256").write_text(f"{digest}  postgresql-18.7.tar.bz2\n")
        with (
            mock.patch.object(upstream, "OFFICIAL_SITE", site.parent.as_uri()),
            mock.patch.object(upstream, "from_debian", side_effect=ForkError("absent")),
        ):
            self.assertRaisesRegex(ForkError, "--sha256", upgrade, self.project, "18.8", None)
            upgrade(self.project, "18.7", None)
        self.assertIn(digest, self.read("upstream.ini"))

    def test_bad_arguments_change_nothing(self):
        before = self.sources()
        digest = self.offer()
        for version, checksum, message in (
            ("19.1", digest, "not a release of PostgreSQL 18"),
            ("18.7/..", digest, "not a release"),
            ("18.7", "abc", "64 hexadecimal"),
            ("18.7", "0" * 64, "wrong checksum"),
            ("18.8", digest, "does not hold a directory postgresql-18.8"),
        ):
            self.assertRaisesRegex(ForkError, message, upgrade, self.project, version, checksum)
        self.assertEqual(self.sources(), before)
