"""./fork export --onto: the series as a branch of another repository."""

from __future__ import annotations

import configparser
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .checkout import BASE_TAG
from .declarations import SETTINGS_18, SUCCESSORS
from .export import Letter, sender, series_repository
from .fit import added_lines, fit, hunks
from .process import CommandError, capture, git, step
from .project import ForkError, Project
from .series import read_series

# Made in the user's repository, with a note of where it started.
BRANCH = "io-pool"
BRANCH_BASE = f"branch.{BRANCH}.forkBase"


@dataclass(frozen=True)
class Repository:
    """The user's, with their own configuration, since conflicts will be theirs to resolve."""

    path: Path

    def git(self, *args: str | Path) -> str:
        return capture(["git", "-C", self.path, *args]).decode().strip()

    def lines(self, name: str) -> list[str]:
        return capture(["git", "-C", self.path, "show", name]).decode().splitlines(keepends=True)

    def is_rebasing(self) -> bool:
        states = ("rebase-merge", "rebase-apply")
        return any((self.path / self.git("rev-parse", "--git-path", s)).exists() for s in states)

    def rebase(self, *args: str, **variables: str) -> str:
        """Return what git said.  It is usual for it to stop."""
        done = subprocess.run(
            ["git", *sender(), "rebase", *args],
            cwd=self.path,
            env={**os.environ, "GIT_EDITOR": "true", **variables},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0 and not self.is_rebasing():
            raise ForkError(f"git rebase failed in {self.path}:\n{done.stderr}")
        return done.stderr


@dataclass
class PatchSet:
    name: str
    letter: str | None = None
    left_out: str | None = None  # why
    subjects: list[str] = field(default_factory=list)


def has_sign(repository: Repository, base: str, sign: str) -> bool:
    path, _, text = sign.partition(":")
    try:
        return text.strip() in repository.git("show", f"{base}:{path}")
    except CommandError:
        return False


def read_sets(
    project: Project, repository: Repository, base: str, only: str | None
) -> list[PatchSet]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read(project.patches / "sets.ini", "utf-8-sig")
        firsts = {parser.get(name, "first"): parser[name] for name in parser.sections()}
    except (configparser.Error, UnicodeError) as error:
        raise ForkError(f"patches/sets.ini: {error}") from error

    if only is not None and only not in parser.sections():
        raise ForkError(f'there is no set "{only}"; there are: {" ".join(parser.sections())}')
    needs = {name: parser.get(name, "needs", fallback="").split() for name in parser.sections()}
    wanted = {only} if only else set(needs)
    for name in reversed(needs):
        wanted.update(needs[name] if name in wanted else ())

    sets = [PatchSet("series")]
    for patch in read_series(project):
        if section := firsts.pop(patch.name, None):
            sets.append(PatchSet(section.name, section.get("letter")))
            lacking = [s.name for s in sets if s.left_out and s.name in needs[section.name]]
            if section.name not in wanted:
                sets[-1].left_out = f"the {only} set does not need it"
            elif "sign" in section and has_sign(repository, base, section["sign"]):
                sets[-1].left_out = "this tree has its own"
            elif lacking:
                sets[-1].left_out = f"it needs our {lacking[0]}"
        subject = (project.patches / patch.name).read_text("utf-8-sig").partition("\n")[0]
        sets[-1].subjects.append(subject.strip())
    if firsts:
        raise ForkError(f"patches/sets.ini: the series has no {', '.join(firsts)}")
    for each in sets:
        if each.name == only and each.left_out:
            raise ForkError(f"the {only} set cannot go there, since {each.left_out}")
    return [each for each in sets if each.subjects]


def resolve(repository: Repository, path: str) -> None:
    """Settle a conflict that is only apparent, or say where it is real."""
    try:
        base, target, edited = (repository.lines(f":{stage}:{path}") for stage in (1, 2, 3))
    except CommandError as error:
        raise ForkError(f"{path}, which was added or removed there") from error

    if "<<<<<<< " not in (repository.path / path).read_text("utf-8"):
        raise ForkError(f"{path}, which has been edited but not added")

    changed = {}
    successor, add = SUCCESSORS.get(path, ("", None))
    if add and (repository.path / successor).exists():
        changed[successor] = add(
            (repository.path / successor).read_text("utf-8"), added_lines(base, edited)
        )
        # What stays is the headers that settings need.
        kept = list(base)
        for hunk in reversed(list(hunks(base, edited))) if path == SETTINGS_18 else ():
            lines = edited[hunk.new_start : hunk.new_end]
            kept[hunk.start : hunk.start] = [line for line in lines if line.startswith("#include")]
        edited = kept
    changed[path] = "".join(fit(path, base, edited, target))

    for name, text in changed.items():
        (repository.path / name).write_text(text, "utf-8")
    repository.git("add", "--", *changed)


def carry_on(repository: Repository) -> None:
    stopped_at = None
    while repository.is_rebasing():
        places = []
        for path in repository.git("diff", "--name-only", "--diff-filter=U").splitlines():
            try:
                resolve(repository, path)
            except ForkError as error:
                places.append(str(error))
        if places:
            subject = repository.git("log", "-1", "--format=%s", "REBASE_HEAD")
            raise ForkError(
                f'the rebase stopped in {repository.path}: "{subject}" no longer fits at '
                f"{'; '.join(places)}. Resolve that and git add it, or git rebase --skip, "
                "and then run this command again"
            )

        said = repository.rebase("--continue")
        previous, stopped_at = stopped_at, repository.git("rev-parse", "HEAD")
        if repository.is_rebasing() and stopped_at == previous:
            raise ForkError(f"the rebase in {repository.path} does not go on:\n{said}")


def begin(project: Project, repository: Repository, only: str | None) -> None:
    if repository.git("status", "--porcelain", "--untracked-files=no"):
        raise ForkError(f"{repository.path} has uncommitted changes")
    head = repository.git("rev-parse", "HEAD")
    sets = read_sets(project, repository, head, only)

    with series_repository(project) as series:
        old_base = git(series, "rev-parse", BASE_TAG).decode().strip()
        commits = iter(git(series, "rev-list", "--reverse", f"{BASE_TAG}..").decode().split())
        todo = series / ".git" / "todo"
        todo.write_text(
            "".join(
                f"{'drop' if each.left_out else 'pick'} {next(commits)}\n"
                for each in sets
                for _ in each.subjects
            )
        )
        repository.git("fetch", "--quiet", "--no-tags", series, f"HEAD:refs/heads/{BRANCH}")
        repository.git("config", BRANCH_BASE, head)
        repository.rebase(
            *("--interactive", "--onto", head, old_base, BRANCH),
            GIT_SEQUENCE_EDITOR=shlex.join(["cp", str(todo)]),
        )


def write_submissions(
    letter: Letter, repository: Repository, base: str, sets: Sequence[PatchSet]
) -> None:
    if not any(each.left_out for each in sets):
        letter.write(repository.path, base, BRANCH, f"commit {base}")
        return

    # A commit that the user has added or reworded goes with the one before it.
    tips: dict[int, str] = {}
    number = next(n for n, each in enumerate(sets) if not each.left_out)
    for line in repository.git(
        "log", "--reverse", "--format=%H %s", f"{base}..{BRANCH}"
    ).splitlines():
        commit, _, subject = line.partition(" ")
        number = next((n for n, each in enumerate(sets) if subject in each.subjects), number)
        tips[number] = commit

    start, base_name = base, f"commit {base}"
    for number, tip in tips.items():
        letter.for_set(sets[number].name, sets[number].letter).write(
            repository.path, start, tip, base_name
        )
        start, base_name = tip, f"{base_name},\nplus the {sets[number].name} set"


def export_onto(
    project: Project, path: Path, letter: Letter | None, only: str | None = None
) -> None:
    """Rebase on the repository's HEAD, or go on with that, and write the files."""
    if not (path / ".git").exists() or not (path / "src").is_dir():
        raise ForkError(f"{path} is not the top of a git checkout of PostgreSQL")
    repository = Repository(path)
    sender()

    if repository.is_rebasing():
        head_name = path / repository.git("rev-parse", "--git-path", "rebase-merge/head-name")
        if not head_name.exists() or head_name.read_text().strip() != f"refs/heads/{BRANCH}":
            raise ForkError(f"a rebase is in progress in {path}; finish it first")
    elif not repository.git("branch", "--list", BRANCH):
        begin(project, repository, only)
    elif not letter or not repository.git("config", "--default=", BRANCH_BASE):
        raise ForkError(f"{path} already has a branch {BRANCH}")
    carry_on(repository)

    base = repository.git("config", BRANCH_BASE)
    if repository.git("rev-list", "--max-count=1", f"{BRANCH}..{base}"):
        raise ForkError(f"the rebase of {BRANCH} in {path} was given up; delete that branch")
    sets = read_sets(project, repository, base, only)
    for each in sets:
        if each.left_out:
            step(f"Left out the {each.name} set, since {each.left_out}")
    step(f"The series is on the branch {BRANCH} in {path}")
    if letter:
        write_submissions(letter, repository, base, sets)
