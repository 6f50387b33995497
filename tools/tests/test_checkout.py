from pgfork.checkout import checkout, refresh
from pgfork.process import git
from pgfork.project import ForkError
from pgfork.tree import prepare

from .fake_project import LINES, FakeProjectTest


class CheckoutAndRefresh(FakeProjectTest):
    def setUp(self):
        super().setUp()
        self.repository = self.scratch / "checkout"
        checkout(self.project, self.repository)

    def edit(self, path, old, new):
        file = self.repository / path
        file.write_text(file.read_text().replace(old, new))

    def commit(self, subject):
        git(self.repository, "add", "--all")
        git(
            self.repository,
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@invalid",
            "commit",
            "-m",
            subject,
        )

    def refresh(self):
        return refresh(self.project, self.repository)

    def test_one_commit_a_patch_and_no_build_patch(self):
        self.assertEqual(
            git(self.repository, "log", "--format=%s").decode().splitlines(),
            ["Second", "First", "PostgreSQL 18.6"],
        )
        self.assertEqual((self.repository / "meson.build").read_text(), LINES)

    def test_no_edits_change_nothing(self):
        self.assertEqual(self.refresh(), [])

    def test_a_new_commit_becomes_a_patch(self):
        self.edit("src/b.c", "line 9\n", "third\n")
        (self.repository / "src/newer.c").write_text("newer\n")
        self.commit("Third: with/odd name")
        self.assertEqual(
            self.refresh(), ["patches/series", "patches/third-with-odd-name.patch", "src/newer.c"]
        )
        prepare(self.project)
        for path in ("src/a.c", "src/b.c", "src/newer.c"):
            self.assertEqual((self.tree / path).read_text(), (self.repository / path).read_text())
        self.assertEqual(self.refresh(), [])

    def test_uncommitted_edits_go_to_the_last_patch_with_that_file(self):
        self.edit("src/a.c", "line 10\n", "tenth\n")
        self.edit("src/new.c", "new", "edited")
        self.assertEqual(self.refresh(), ["patches/second.patch", "src/new.c"])
        self.assertIn("+tenth\n", self.read("patches/second.patch"))

    def test_a_later_commit_can_add_to_one_of_our_files(self):
        self.edit("src/new.c", "new\n", "new\nadded\n")
        self.commit("Third")
        self.refresh()
        self.assertEqual(self.read("src/new.c"), "new\nadded\n")
        prepare(self.project)
        self.assertEqual((self.tree / "src/new.c").read_text(), "new\nadded\n")

        checkout(self.project, self.scratch / "again")
        self.assertEqual(git(self.scratch / "again", "show", "HEAD^:src/new.c"), b"new\n")
        self.assertEqual(refresh(self.project, self.scratch / "again"), [])

        self.write("src/new.c", "new\nreworded\n")
        with self.assertRaisesRegex(ForkError, "(?s)third.patch does not apply.*src/new.c"):
            prepare(self.project)

    def test_an_edit_that_no_patch_can_take_is_refused(self):
        self.edit("src/b.c", "line 9\n", "ninth\n")
        with self.assertRaisesRegex(ForkError, "no patch has src/b.c"):
            self.refresh()

    def test_a_dropped_commit_drops_its_patch(self):
        git(self.repository, "reset", "--hard", "HEAD^")
        self.assertEqual(self.refresh(), ["patches/second.patch", "patches/series"])
        self.assertFalse((self.project.patches / "second.patch").exists())

    def test_edits_in_the_project_are_never_lost(self):
        self.write("src/new.c", "edited here\n")
        self.assertEqual(self.refresh(), [])
        self.edit("src/new.c", "new", "edited there")
        with self.assertRaisesRegex(ForkError, "edited both here and in .*: src/new.c"):
            self.refresh()
        self.assertEqual(self.read("src/new.c"), "edited here\n")

    def test_other_directories_are_refused(self):
        with self.assertRaisesRegex(ForkError, "already exists"):
            checkout(self.project, self.repository)
        with self.assertRaisesRegex(ForkError, "was not made by"):
            refresh(self.project, self.scratch)
