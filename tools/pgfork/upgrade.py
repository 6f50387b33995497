"""./fork upgrade: move to another minor release.  It changes all or nothing."""

from __future__ import annotations

import hashlib
import http.client
import os
import re
import tempfile
import urllib.request
from pathlib import Path

from . import upstream
from .checkout import BASE_TAG, File, checkout, identity, names, render
from .process import CommandError, git, step
from .project import ForkError, Project
from .series import BUILD_PATCH, apply_patch, split_patch
from .upstream import Pin, pristine_tree


def published_checksum(version: str) -> str:
    url = f"{upstream.OFFICIAL_SITE}/v{version}/postgresql-{version}.tar.bz2.sha256"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return str(response.read().decode(errors="replace").partition(" ")[0])
    except (OSError, http.client.HTTPException) as error:
        raise ForkError(f"could not download {url}: {error}; give --sha256 instead") from error


def new_pin(old: Pin, version: str, sha256: str | None) -> Pin:
    major = old.version.partition(".")[0]
    if not re.fullmatch(rf"{major}\.[0-9]+", version):
        raise ForkError(f'"{version}" is not a release of PostgreSQL {major}, like {old.version}')
    sha256 = (sha256 or published_checksum(version)).strip().lower()
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise ForkError(f"the checksum for {version} is not 64 hexadecimal digits")
    return Pin(version, sha256)


def unpack_both(project: Project, old: Pin, new: Pin) -> Path:
    """Return the new source.  $PG_TARBALL may be either release's."""
    given = Path(os.environ.get("PG_TARBALL", ""))
    is_old = given.is_file() and hashlib.sha256(given.read_bytes()).hexdigest() == old.sha256
    source = pristine_tree(project, new, use_given=not is_old)
    pristine_tree(project, old, use_given=is_old)
    return source


def conflict_report(repository: Path) -> str:
    subject = git(repository, "log", "-1", "--format=%s", "REBASE_HEAD").decode().strip()
    places = []
    for path in names(repository, "diff", "--name-only", "--diff-filter=U"):
        file = repository / path
        lines = file.read_bytes().splitlines() if file.is_file() else []
        starts = [n for n, line in enumerate(lines, 1) if line.startswith(b"<<<<<<< ")]
        places += [f"{path}:{n}" for n in starts] or [path]
    return f'"{subject}" conflicts at {", ".join(places)}'


def upgrade(project: Project, version: str, sha256: str | None) -> None:
    old = Pin.read(project)
    new = new_pin(old, version, sha256)
    if new == old:
        step(f"Already at {version}")
        return
    source = unpack_both(project, old, new)
    committer = [*identity(), "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    build_message = split_patch((project.patches / BUILD_PATCH).read_bytes())[0]

    with tempfile.TemporaryDirectory(dir=project.work) as scratch:
        repository = Path(scratch) / "series"
        checkout(project, repository)
        apply_patch(project, BUILD_PATCH, repository)
        git(repository, *committer, "commit", "-qaF-", stdin=build_message)

        step(f"Rebasing on {version}")
        git(repository, f"--work-tree={source}", "add", "--all", "--force")
        tree = git(repository, "write-tree").decode().strip()
        git(repository, "reset", "--quiet", "--hard")
        base = git(repository, *committer, "commit-tree", tree, "-m", version).decode().strip()
        try:
            git(repository, *committer, "rebase", "--empty=keep", "--onto", base, BASE_TAG)
        except CommandError as error:
            raise ForkError(f"{conflict_report(repository)}; nothing was changed") from error

        build_diff = git(repository, "diff", "--binary", "--abbrev=12", "HEAD^")
        git(repository, "reset", "--quiet", "--hard", "HEAD^")
        git(repository, "tag", "--force", BASE_TAG, base)
        files = render(project, repository)

    files[f"patches/{BUILD_PATCH}"] = File(build_message + b"\n" + build_diff)
    settings = (project.root / "upstream.ini").read_bytes()
    for before, after in ((old.sha256, new.sha256), (old.version, new.version)):
        settings = settings.replace(before.encode(), after.encode())
    files["upstream.ini"] = File(settings)
    for path, file in files.items():
        if (project.root / path).read_bytes() != file.content:
            (project.root / path).write_bytes(file.content)
    step(f"Now at {version}. Run ./fork test, then commit upstream.ini and patches/")
