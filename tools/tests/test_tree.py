import os

from pgfork.build import qualify
from pgfork.project import ForkError
from pgfork.tree import prepare

from .fake_project import LINES, FakeProjectTest, patch


class Prepare(FakeProjectTest):
    def rewritten_by_prepare(self):
        files = [path for path in self.tree.rglob("[!.]*") if path.is_file()]
        for path in files:
            os.utime(path, (0, 0))
        prepare(self.project)
        return [path.name for path in files if path.exists() and path.stat().st_mtime != 0]

    def test_applies_everything_and_lists_its_inputs(self):
        inputs = prepare(self.project)
        self.assertRegex((self.tree / "src/a.c").read_text(), "(?s)first.*second")
        self.assertIn("built", (self.tree / "meson.build").read_text())
        self.assertEqual((self.tree / "src/new.c").read_text(), "new\n")
        self.assertCountEqual(
            inputs,
            [
                "upstream.ini",
                "patches/build/subproject.patch",
                "patches/series",
                "patches/first.patch",
                "patches/second.patch",
                "src/new.c",
            ],
        )

    def test_stock_has_only_the_build_patch(self):
        prepare(self.project, stock=True)
        stock = self.project.tree(stock=True)
        self.assertEqual((stock / "src/a.c").read_text(), LINES)
        self.assertFalse((stock / "src/new.c").exists())

    def test_an_edit_rewrites_only_what_it_touches(self):
        prepare(self.project)
        self.assertEqual(self.rewritten_by_prepare(), [])
        self.write("src/new.c", "NEW\n")
        self.assertEqual(self.rewritten_by_prepare(), ["new.c"])
        self.write("patches/second.patch", patch("Second", "src/a.c", 15, "SECOND"))
        self.assertEqual(self.rewritten_by_prepare(), ["a.c"])

    def test_a_dropped_patch_is_undone(self):
        prepare(self.project)
        for path in ("patches/first.patch", "patches/second.patch", "src/new.c"):
            (self.project.root / path).unlink()
        self.write("patches/series", "")
        prepare(self.project)
        self.assertEqual((self.tree / "src/a.c").read_text(), LINES)
        self.assertFalse((self.tree / "src/new.c").exists())

    def test_fuzz_is_refused_and_changes_nothing(self):
        good = self.read("patches/second.patch")
        fuzzy = good.replace(" line 13\n", " line thirteen\n")
        self.write("patches/second.patch", fuzzy)
        with self.assertRaisesRegex(ForkError, "(?s)second.patch does not apply.*src/a.c"):
            prepare(self.project)
        self.assertFalse(self.tree.exists())

        self.write("patches/second.patch", good)
        prepare(self.project)
        self.write("patches/second.patch", fuzzy)
        self.write("src/new.c", "newer\n")
        self.assertRaises(ForkError, prepare, self.project)
        self.assertEqual((self.tree / "src/new.c").read_text(), "new\n")

    def test_a_series_saved_on_windows(self):
        self.write("patches/series", "\ufefffirst.patch \r\n  src/new.c # ours\r\n\r\nsecond.patch")
        self.assertIn("src/new.c", prepare(self.project))

    def test_mistakes_in_the_series_are_named(self):
        for series, message in (
            ("first.patch\nsecond.patch\n", "not listed in patches/series: src/new.c"),
            ("first.patch\n\tsrc/new.c\n", "not listed in patches/series: second.patch"),
            ("first.patch\nfirst.patch\n", "line 2: first.patch is listed twice"),
            ("third.patch\n", "line 1: patches/third.patch does not exist"),
            ("src/new.c\n", "comes before any patch"),
            ("first.patch\n\tsrc/../../x\n", "neither a patch nor a file"),
        ):
            self.write("patches/series", series)
            with self.subTest(series), self.assertRaisesRegex(ForkError, message):
                prepare(self.project)

    def test_a_copy_of_an_upstream_file_is_refused(self):
        self.write("src/b.c", "mine\n")
        self.write("patches/series", self.read("patches/series") + "\tsrc/b.c\n")
        with self.assertRaisesRegex(ForkError, "src/b.c is upstream's file"):
            prepare(self.project)

    def test_options_reach_the_project_that_has_them(self):
        prepare(self.project)
        (self.tree / "meson_options.txt").write_text("option('ssl', type: 'combo')\n")
        self.assertEqual(
            qualify(["-Dssl=none", "-Db_lto=true", "--werror"], self.tree),
            ["-Dpostgresql:ssl=none", "-Db_lto=true", "--werror"],
        )
