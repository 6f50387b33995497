"""./fork export: the series as files to send, or as a branch of another repository."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .checkout import BASE_TAG, checkout
from .process import CommandError, capture, git, step
from .project import ForkError, Project
from .upstream import Pin

# Made in the user's repository by --onto, with a note of where it started.
BRANCH = "io-pool"
BRANCH_BASE = f"branch.{BRANCH}.forkBase"


def sender() -> list[str]:
    """Return git options that name the user, who has to be known."""
    options = []
    for key in ("user.name", "user.email"):
        try:
            options += ["-c", f"{key}={capture(['git', 'config', key]).decode().strip()}"]
        except CommandError as error:
            raise ForkError(f'patches need a sender; set it with "git config {key}"') from error
    return options


@contextmanager
def series_repository(project: Project) -> Iterator[Path]:
    project.work.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.work) as scratch:
        checkout(project, Path(scratch) / "series")
        yield Path(scratch) / "series"


def release_name(project: Project) -> str:
    version = Pin.read(project).version
    return f"PostgreSQL {version} (REL_{version.replace('.', '_')})"


class Letter:
    """The cover letter and where it goes.  Making one checks all of that up front."""

    def __init__(
        self, project: Project, directory: Path, version: int | None, results: Path | None
    ) -> None:
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise ForkError(f"{directory} already exists and is not an empty directory")
        table = results / "overview.txt" if results else project.root / "doc" / "results.txt"
        if not table.is_file():
            raise ForkError(f"{table} does not exist; bench/run writes it")
        text = (project.patches / "cover-letter.txt").read_text("utf-8-sig")
        self.subject, _, self.body = text.replace("@RESULTS@", table.read_text("utf-8")).partition(
            "\n"
        )
        self.directory = directory
        self.options = [f"--reroll-count={version}"] if version else []
        self.sender = sender()

    def write(self, repository: Path, base: str, tip: str, base_name: str) -> list[Path]:
        listing = git(
            repository,
            *self.sender,
            "format-patch",
            "--cover-letter",
            "--always",
            f"--signature=Based on {base_name}",
            f"--output-directory={self.directory}",
            *self.options,
            f"{base}..{tip}",
        )
        cover, *patches = (repository / line for line in listing.decode().splitlines())
        body = self.body.strip().replace("@BASE@", base_name)
        cover.write_text(
            cover.read_text("utf-8")
            .replace("*** SUBJECT HERE ***", self.subject.strip())
            .replace("*** BLURB HERE ***", body),
            "utf-8",
        )
        step(f"Wrote a cover letter and {len(patches)} patches to {self.directory}")
        return patches


def export(project: Project, letter: Letter) -> list[Path]:
    with series_repository(project) as repository:
        return letter.write(repository, BASE_TAG, "HEAD", release_name(project))


def export_onto(project: Project, repository: Path, letter: Letter | None) -> None:
    """Rebase on the repository's HEAD.  Once that is done, calling again writes the files."""

    def theirs(*args: str | Path) -> str:
        # With the user's own configuration, since the conflicts will be theirs to resolve.
        return capture(["git", "-C", repository, *args]).decode().strip()

    if not (repository / ".git").exists() or not (repository / "src").is_dir():
        raise ForkError(f"{repository} is not the top of a git checkout of PostgreSQL")
    for state in ("rebase-merge", "rebase-apply"):
        if (repository / theirs("rev-parse", "--git-path", state)).exists():
            raise ForkError(f"a rebase is in progress in {repository}; finish it first")
    identity = sender()

    if not theirs("branch", "--list", BRANCH):
        if theirs("status", "--porcelain", "--untracked-files=no"):
            raise ForkError(f"{repository} has uncommitted changes")
        head = theirs("rev-parse", "HEAD")
        with series_repository(project) as series:
            old_base = git(series, "rev-parse", BASE_TAG).decode().strip()
            theirs("fetch", "--quiet", "--no-tags", series, f"HEAD:refs/heads/{BRANCH}")
        theirs("config", BRANCH_BASE, head)
        rebase = ["git", *identity, "rebase", "--onto", head, old_base, BRANCH]
        if subprocess.run(rebase, cwd=repository, check=False).returncode != 0:
            raise ForkError(
                f"the rebase stopped in {repository}. Resolve it there with git rebase --continue "
                "or --skip, then run this command again"
            )
        step(f"The series is on the branch {BRANCH} in {repository}")
    elif not letter or not theirs("config", "--default=", BRANCH_BASE):
        raise ForkError(f"{repository} already has a branch {BRANCH}")

    if letter:
        base = theirs("config", BRANCH_BASE)
        letter.write(repository, base, BRANCH, f"commit {base}")
