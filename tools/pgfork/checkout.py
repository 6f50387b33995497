"""The series as a git repository, and the way back from it."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .process import git, step
from .project import ForkError, Project
from .series import HOMES, Patch, format_series, read_series, series_files, split_patch
from .tree import add_patch
from .upstream import Pin, pristine_tree

BASE_TAG = "upstream"

# Digests of our files as the project and the checkout had them when they last
# agreed.  With these, refresh can tell on which side a file was edited.
STATE = ".git/fork-state.json"


class File(NamedTuple):
    content: bytes
    executable: bool = False


def read_file(path: Path) -> File:
    return File(path.read_bytes(), bool(path.stat().st_mode & 0o100))


def digest(file: File | None) -> str | None:
    return file and hashlib.sha256(file.content + bytes([file.executable])).hexdigest()


def project_digest(project: Project, path: str) -> str | None:
    return digest(read_file(project.root / path)) if (project.root / path).is_file() else None


def names(repository: Path, *args: str) -> list[str]:
    return [name for name in git(repository, *args, "-z").decode().split("\0") if name]


def identity() -> list[str]:
    """Return git options that commit as the user, if git knows who that is."""
    options = []
    for key, fallback in (("user.name", "fork checkout"), ("user.email", "fork@invalid")):
        found = subprocess.run(["git", "config", key], capture_output=True, text=True, check=False)
        options += ["-c", f"{key}={found.stdout.strip() or fallback}"]
    return options


def patch_name(project: Project, message: bytes, taken: list[Patch]) -> str:
    """Keep the name of the patch with this subject, or make one from the subject."""
    subject = message.splitlines()[0]
    known = [
        path.name
        for path in sorted(project.patches.glob("*.patch"))
        if path.read_bytes().splitlines()[:1] == [subject]
    ]
    slug = re.sub(r"[^a-z0-9_]+", "-", subject.decode(errors="replace").lower()).strip("-")
    for name in [*known, f"{slug or 'untitled'}.patch"]:
        if all(patch.name != name for patch in taken):
            return name
    raise ForkError(f'two commits have the subject "{subject.decode(errors="replace")}"')


def render(project: Project, repository: Path) -> dict[str, File]:
    """Return the project's files as the checkout would have them.

    A new file belongs to the commit that adds it, and is taken as it stands
    in the working tree.  An uncommitted edit goes to the last commit that
    touches its file.
    """
    if any((repository / ".git" / name).exists() for name in ("rebase-merge", "rebase-apply")):
        raise ForkError(f"a rebase is in progress in {repository}; finish it first")
    if git(repository, "rev-list", "--merges", f"{BASE_TAG}..HEAD"):
        raise ForkError(f"{repository} has a merge commit; a series has to be linear")
    if git(repository, "rev-list", f"HEAD..{BASE_TAG}"):
        raise ForkError(f'HEAD in {repository} does not descend from the tag "{BASE_TAG}"')

    upstream = set(names(repository, "ls-tree", "-r", "--name-only", BASE_TAG, "--full-tree"))
    commits = git(repository, "rev-list", "--reverse", f"{BASE_TAG}..HEAD").decode().split()
    listing = ("diff", "--name-only", "--no-renames")
    touched = {commit: names(repository, *listing, f"{commit}^", commit) for commit in commits}
    last_edit = {path: commit for commit in commits for path in touched[commit]}
    first_edit = {path: commit for commit in reversed(commits) for path in touched[commit]}

    uncommitted = names(repository, *listing, "HEAD")
    uncommitted += names(repository, "ls-files", "--others", "--exclude-standard")
    homeless = [path for path in uncommitted if path not in last_edit]
    if homeless:
        raise ForkError(
            f"no patch has {', '.join(homeless)} yet; in {repository}, commit that "
            "to the patch that it belongs to"
        )

    files: dict[str, File] = {}
    series: list[Patch] = []
    for commit in commits:
        message = git(repository, "log", "-1", "--format=%B", commit).strip() + b"\n"
        if not message.strip() or split_patch(message)[1]:
            raise ForkError(f"the message of commit {commit[:12]} is empty or has a diff in it")
        patch = Patch(patch_name(project, message, series))
        diff = b""
        for path in touched[commit]:
            exists = (repository / path).is_file()
            if path in upstream or (exists and first_edit[path] != commit):
                if not exists:
                    raise ForkError(f"{path} is upstream's file, and a patch cannot remove it")
                end = [] if last_edit[path] == commit else [commit]
                # Our own files are also edited in place, which more context would not survive.
                style = ["--binary", "--abbrev=12", f"--unified={3 if path in upstream else 1}"]
                diff += git(repository, "diff", *style, f"{commit}^", *end, "--", path)
            elif exists:
                if not path.startswith(HOMES):
                    raise ForkError(f"the new file {path} is not under {', '.join(HOMES)}")
                patch.new_files.append(path)
                files[path] = read_file(repository / path)
        files[f"patches/{patch.name}"] = File(message + b"\n" + diff if diff else message)
        series.append(patch)
    files["patches/series"] = File(format_series(series))
    return files


def checkout(project: Project, directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ForkError(f"{directory} already exists and is not an empty directory")
    series = read_series(project)
    pristine = pristine_tree(project)
    committer = identity()
    directory.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
        repository = Path(scratch) / "repository"

        def commit(message: bytes) -> None:
            git(repository, "add", "--all", "--force")
            git(
                repository,
                *committer,
                "commit",
                "--quiet",
                "--allow-empty",
                "--cleanup=verbatim",
                "--file=-",
                stdin=message,
            )

        step("Committing the upstream source")
        shutil.copytree(pristine, repository)
        git(repository, "init", "--quiet", "--initial-branch=fork")
        # A background gc would still be writing when we move the directory.
        committer += ["-c", "gc.auto=0", "-c", "maintenance.auto=false"]
        commit(f"PostgreSQL {Pin.read(project).version}\n".encode())
        git(repository, "tag", BASE_TAG)
        for number, patch in enumerate(series):
            step(f"Committing {patch.name}")
            add_patch(project, patch, series[number + 1 :], pristine, repository)
            commit(split_patch((project.patches / patch.name).read_bytes())[0])

        state = {
            "source": pristine.name,
            "project": {path: project_digest(project, path) for path in series_files(series)},
            "checkout": {path: digest(file) for path, file in render(project, repository).items()},
        }
        (repository / STATE).write_text(json.dumps(state))
        repository.replace(directory)


def refresh(project: Project, directory: Path) -> list[str]:
    """Write the checkout's edits back, and return the files that changed."""
    if not (directory / STATE).is_file():
        raise ForkError(f'{directory} was not made by "./fork checkout"')
    state = json.loads((directory / STATE).read_text())
    if state["source"] != pristine_tree(project).name:
        raise ForkError(f"{directory} is based on another PostgreSQL release than upstream.ini's")

    files = render(project, directory)
    edited = [
        path
        for path in sorted({*files, *state["checkout"]})
        if digest(files.get(path)) != state["checkout"].get(path)
    ]
    changed = [path for path in edited if project_digest(project, path) != digest(files.get(path))]
    conflicts = [
        path for path in changed if project_digest(project, path) != state["project"].get(path)
    ]
    if conflicts:
        raise ForkError(
            f"edited both here and in {directory}: {', '.join(conflicts)}; nothing was written. "
            "Make a new checkout and move the edits there"
        )

    for path in changed:
        target = project.root / path
        if path in files:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(files[path].content)
            target.chmod(0o755 if files[path].executable else 0o644)
        else:
            target.unlink()
    for path in edited:
        state["project"][path] = state["checkout"][path] = digest(files.get(path))
    (directory / STATE).write_text(json.dumps(state))
    return changed
