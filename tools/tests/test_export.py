import os
import shutil

from pgfork.export import Letter, export
from pgfork.onto import export_onto
from pgfork.process import git
from pgfork.project import ForkError
from pgfork.review import apply_series
from pgfork.upstream import pristine_tree

from .fake_project import LINES, FakeProjectTest, patch

AS_USER = ("-c", "user.name=Test Sender", "-c", "user.email=sender@example.org")


class Export(FakeProjectTest):
    def setUp(self):
        super().setUp()
        self.write("patches/cover-letter.txt", "Subject line\n\nOn @BASE@.\n\n@RESULTS@\n")
        self.write("doc/results.txt", "a loss: 0.5\n")
        self.out = self.scratch / "out"
        self.config = self.scratch / "gitconfig"
        self.config.write_text("[user]\nname = Test Sender\nemail = sender@example.org\n")
        os.environ.update(GIT_CONFIG_GLOBAL=str(self.config), GIT_CONFIG_NOSYSTEM="1")
        # Away from any repository with an identity of its own.
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.scratch)

    def letter(self, version=None):
        return Letter(self.project, self.out, version, None)

    def their_repository(self, text):
        repository = shutil.copytree(pristine_tree(self.project), self.scratch / "theirs")
        (repository / "src/a.c").write_text(text)
        git(repository, "init", "--quiet")
        git(repository, "add", ".")
        git(repository, *AS_USER, "commit", "--message=Theirs")
        return repository

    def test_the_files_apply_and_give_the_tree_that_we_test(self):
        patches = export(self.project, self.letter(3))
        self.assertEqual(
            [path.name for path in patches], ["v3-0001-First.patch", "v3-0002-Second.patch"]
        )
        cover = (self.out / "v3-0000-cover-letter.patch").read_text()
        for part in (
            "[PATCH v3 0/2] Subject line",
            "On PostgreSQL 18.6 (REL_18_6).",
            "a loss: 0.5",
        ):
            self.assertIn(part, cover)
        for text in (cover, patches[0].read_text()):
            self.assertIn("From: Test Sender <sender@example.org>", text)
            self.assertNotIn("built", text)

        self.assertEqual(len(apply_series(self.project, patches, self.scratch / "all")), 2)
        with self.assertRaisesRegex(ForkError, "src/a.c.* differ"):
            apply_series(self.project, patches[:1], self.scratch / "some")

    def test_needs_a_sender_and_overwrites_nothing(self):
        export(self.project, self.letter())
        self.assertRaisesRegex(ForkError, "not an empty directory", self.letter)
        shutil.rmtree(self.out)
        self.config.write_text("")
        self.assertRaisesRegex(ForkError, "git config user.name", self.letter)

    def test_onto_leaves_a_conflict_to_git_and_then_writes_the_files(self):
        repository = self.their_repository(LINES.replace("line 15\n", "theirs\n"))
        head = git(repository, "rev-parse", "HEAD").decode().strip()
        for _ in range(2):
            with self.assertRaisesRegex(ForkError, r'"Second" no longer fits at src/a.c:\d+'):
                export_onto(self.project, repository, self.letter())
        self.assertIn("<<<<<<<", (repository / "src/a.c").read_text())
        git(repository, *AS_USER, "rebase", "--skip")

        export_onto(self.project, repository, self.letter())
        self.assertEqual(
            sorted(os.listdir(self.out)), ["0000-cover-letter.patch", "0001-First.patch"]
        )
        self.assertIn(f"Based on commit {head}", (self.out / "0001-First.patch").read_text())
        self.assertIn("first\n", (repository / "src/a.c").read_text())

    def test_onto_goes_on_past_a_change_to_a_neighbouring_line(self):
        repository = self.their_repository(LINES.replace("line 16\n", "theirs\n"))
        export_onto(self.project, repository, self.letter())
        self.assertIn("second\ntheirs\n", (repository / "src/a.c").read_text())

    def test_onto_leaves_out_a_set_that_the_tree_has(self):
        self.write(
            "patches/sets.ini",
            "[old]\nfirst = first.patch\nsign = src/a.c: has it\n"
            "[new]\nfirst = second.patch\nletter = new.txt\n",
        )
        self.write("patches/new.txt", "Its own subject\n\n@RESULTS@\n")
        self.write("doc/results-master.txt", "on master: 2\n")
        export_onto(self.project, self.their_repository(LINES + "has it\n"), self.letter())

        self.assertEqual(os.listdir(self.out), ["new"])
        cover, second = sorted((self.out / "new").iterdir())
        self.assertEqual(second.name, "0001-Second.patch")
        self.assertRegex(cover.read_text(), "(?s)Its own subject.*on master: 2")

    def test_only_takes_a_set_and_what_it_needs(self):
        self.write("patches/third.patch", patch("Third", "src/b.c", 5, "third"))
        self.write("patches/series", self.read("patches/series") + "third.patch\n")
        self.write(
            "patches/sets.ini",
            "[one]\nfirst = first.patch\n[two]\nfirst = second.patch\n"
            "[three]\nfirst = third.patch\nneeds = one\n",
        )
        repository = self.their_repository(LINES)
        with self.assertRaisesRegex(ForkError, 'no set "four"; there are: one two three'):
            export_onto(self.project, repository, self.letter(), "four")

        export_onto(self.project, repository, self.letter(), "three")
        self.assertEqual(sorted(os.listdir(self.out)), ["one", "three"])
        self.assertEqual(git(repository, "log", "--format=%s"), b"Third\nFirst\nTheirs\n")

    def test_onto_keeps_uncommitted_work(self):
        repository = self.their_repository(LINES)
        (repository / "src/b.c").write_text("unsaved\n")
        with self.assertRaisesRegex(ForkError, "uncommitted changes"):
            export_onto(self.project, repository, None)
        self.assertEqual((repository / "src/b.c").read_text(), "unsaved\n")
