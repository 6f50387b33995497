"""./fork export: the series as files to send."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .checkout import BASE_TAG, checkout
from .process import CommandError, capture, git, step
from .project import ForkError, Project
from .upstream import Pin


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
        self,
        project: Project,
        directory: Path,
        version: int | None,
        results: Path | None,
        name: str | None = None,  # of a set's own letter, whose figures are from a later version
    ) -> None:
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise ForkError(f"{directory} already exists and is not an empty directory")
        ours = "results-master.txt" if name else "results.txt"
        table = results / "overview.txt" if results else project.root / "doc" / ours
        if not table.is_file():
            raise ForkError(f"{table} does not exist; bench/run writes it")
        text = (project.patches / (name or "cover-letter.txt")).read_text("utf-8-sig")
        self.subject, _, self.body = text.replace("@RESULTS@", table.read_text("utf-8")).partition(
            "\n"
        )
        self.directory = directory
        self.options = [f"--reroll-count={version}"] if version else []
        self.sender = sender()
        self.project, self.version, self.results = project, version, results

    def for_set(self, name: str, letter: str | None) -> Letter:
        return Letter(self.project, self.directory / name, self.version, self.results, letter)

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
