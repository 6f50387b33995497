"""The patched tree that meson builds.

Each run works out from scratch what the files that we touch should hold, and
writes only those that differ.  So no edit is missed, an unchanged file keeps
its timestamp, and a patch that fails leaves the tree as it was.
"""

from __future__ import annotations

import filecmp
import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .process import step
from .project import ForkError, Project
from .series import BUILD_PATCH, Patch, apply_patch, edited_files, read_series, series_files
from .upstream import pristine_tree

# Records which source the tree came from, and which files may differ from it.
MANIFEST = ".fork-manifest.json"


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_patch(
    project: Project, patch: Patch, later: Sequence[Patch], pristine: Path, tree: Path
) -> None:
    """Apply a patch and add its new files.  `tree` need not be complete.

    We keep those files whole, so what later patches add to them is taken out again.
    """
    for path in edited_files(project, patch.name):
        if (tree / path).exists():
            continue
        if not (pristine / path).is_file():
            raise ForkError(
                f"patches/{patch.name} edits {path}, which is not upstream's or an earlier "
                "patch's; new files are listed in patches/series instead"
            )
        copy_file(pristine / path, tree / path)
    apply_patch(project, patch.name, tree)

    for path in patch.new_files:
        if (pristine / path).exists():
            raise ForkError(f"{path} is upstream's file; edits to it belong in a patch")
        copy_file(project.root / path, tree / path)
    for other in reversed(later):
        text = (project.patches / other.name).read_bytes()
        if paths := [path for path in patch.new_files if f"\n+++ b/{path}".encode() in text]:
            apply_patch(project, other.name, tree, "--reverse", *(f"--include={p}" for p in paths))


def write_manifest(tree: Path, pristine: Path, files: set[str]) -> None:
    draft = tree / (MANIFEST + ".new")
    draft.write_text(json.dumps({"source": pristine.name, "files": sorted(files)}))
    draft.replace(tree / MANIFEST)


def read_manifest(tree: Path, pristine: Path) -> set[str] | None:
    """Return the files that may differ, or None if the tree must be made anew."""
    try:
        manifest = json.loads((tree / MANIFEST).read_text())
    except (FileNotFoundError, ValueError):
        return None
    return set(manifest["files"]) if manifest["source"] == pristine.name else None


def synchronize(tree: Path, pristine: Path, staged: Path, before: set[str]) -> None:
    now = {path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file()}
    # Should we be interrupted, the next run has to look at both sets.
    write_manifest(tree, pristine, before | now)
    for path in before | now:
        source = (staged if path in now else pristine) / path
        target = tree / path
        if not source.exists():
            target.unlink(missing_ok=True)
        elif not target.exists() or not filecmp.cmp(source, target, shallow=False):
            copy_file(source, target)
        else:
            shutil.copymode(source, target)
    write_manifest(tree, pristine, now)


def prepare(project: Project, stock: bool = False) -> list[str]:
    """Bring the tree up to date, and return the files that it is made from."""
    series = [] if stock else read_series(project)
    pristine = pristine_tree(project)
    tree = project.tree(stock)

    with project.locked(tree.name), tempfile.TemporaryDirectory(dir=project.work) as scratch:
        staged = Path(scratch) / "staged"
        staged.mkdir()
        for number, patch in enumerate([*series, Patch(BUILD_PATCH)]):
            add_patch(project, patch, series[number + 1 :], pristine, staged)

        before = read_manifest(tree, pristine)
        if before is not None:
            synchronize(tree, pristine, staged, before)
        else:
            step(f"Preparing {tree.relative_to(project.root)}")
            fresh = Path(scratch) / "fresh"
            # New timestamps, so that an old build directory is rebuilt.
            shutil.copytree(pristine, fresh, copy_function=shutil.copy)
            synchronize(fresh, pristine, staged, set())
            tree.parent.mkdir(exist_ok=True)
            if tree.exists():
                tree.rename(Path(scratch) / "old")
            fresh.rename(tree)

    return ["upstream.ini", f"patches/{BUILD_PATCH}", *([] if stock else series_files(series))]
