"""patches/series: the order of the patches, and the new files that each brings."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from .process import git
from .project import ForkError, Project

# Lets PostgreSQL build as a meson subproject.  Not part of the series.
BUILD_PATCH = "build/subproject.patch"

# Where our new files live, at the paths that they have in a PostgreSQL tree.
HOMES = ("src/", "contrib/", "doc/src/")

HEADER = """\
# The patches, in order.  Indented under each: the new files that it adds.
# "./fork refresh" rewrites this file.
"""


@dataclass
class Patch:
    name: str
    new_files: list[str] = field(default_factory=list)


def split_patch(text: bytes) -> tuple[bytes, bytes]:
    """Separate a patch file into its commit message and its diff."""
    message, marker, diff = (b"\n" + text).partition(b"\ndiff --git ")
    return message.strip() + b"\n", (marker + diff)[1:]


def edited_files(project: Project, name: str) -> list[str]:
    """List the files that a patch edits: upstream's, and ours from earlier patches."""
    text = (project.patches / name).read_bytes()
    diff = split_patch(text)[1]
    if not diff:
        if b"\n@@ " in text:
            raise ForkError(f'patches/{name} is not in the format of "git diff"')
        return []
    try:
        listing = git(project.patches, "apply", "--numstat", "-z", stdin=diff)
    except ForkError as error:
        raise ForkError(f"patches/{name} is damaged: {error}") from error
    return [entry.split("\t")[2] for entry in listing.decode().split("\0") if entry]


def apply_patch(project: Project, name: str, tree: Path, *options: str) -> None:
    """Apply a patch exactly: git accepts moved lines, but never fuzz."""
    diff = split_patch((project.patches / name).read_bytes())[1]
    if not diff:
        return
    try:
        git(tree, "apply", "--whitespace=nowarn", *options, stdin=diff)
    except ForkError as error:
        raise ForkError(f"patches/{name} does not apply without fuzz: {error}") from error


def read_series(project: Project) -> list[Patch]:
    try:
        lines = (project.patches / "series").read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise ForkError(f"patches/series is not UTF-8 text: {error}") from error

    series: list[Patch] = []
    seen: set[str] = set()
    for number, line in enumerate(lines, 1):
        entry = line.partition("#")[0].strip()
        if not entry:
            continue
        where = f"patches/series, line {number}"
        if entry in seen:
            raise ForkError(f"{where}: {entry} is listed twice")
        seen.add(entry)
        if entry.endswith(".patch") and "/" not in entry:
            if not (project.patches / entry).is_file():
                raise ForkError(f"{where}: patches/{entry} does not exist")
            series.append(Patch(entry))
        elif not entry.startswith(HOMES) or ".." in PurePosixPath(entry).parts:
            raise ForkError(
                f'{where}: "{entry}" is neither a patch nor a file under {", ".join(HOMES)}'
            )
        elif not series:
            raise ForkError(f"{where}: {entry} comes before any patch")
        elif not (project.root / entry).is_file():
            raise ForkError(f"{where}: {entry} does not exist")
        else:
            series[-1].new_files.append(entry)

    unlisted = sorted(set(files_on_disk(project)) - seen)
    if unlisted:
        raise ForkError(f"not listed in patches/series: {', '.join(unlisted)}")
    return series


def files_on_disk(project: Project) -> list[str]:
    """List what the series has to account for, less the litter of editors."""
    found = [path.name for path in project.patches.glob("*.patch")]
    for home in HOMES:
        found += [
            path.relative_to(project.root).as_posix()
            for path in (project.root / home).rglob("*")
            if path.is_file()
            and not path.name.startswith((".", "#"))
            and not path.name.endswith(("~", ".orig", ".rej"))
        ]
    return found


def format_series(series: list[Patch]) -> bytes:
    entries = (
        f"\n{patch.name}\n" + "".join(f"\t{path}\n" for path in patch.new_files) for patch in series
    )
    return (HEADER + "".join(entries)).encode()


def series_files(series: list[Patch]) -> list[str]:
    """List every file of the repository that the series is made of."""
    files = ["patches/series"]
    for patch in series:
        files += [f"patches/{patch.name}", *patch.new_files]
    return files
