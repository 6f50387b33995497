"""./fork export --check: go through the exported files as a reviewer would.

This builds with configure and make, and without liburing, since everything else
we do uses meson and has it.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from .cluster import Scratch, unprivileged
from .export import sender
from .process import Command, capture, git, step
from .project import ForkError, Project
from .series import BUILD_PATCH, apply_patch
from .tree import MANIFEST, copy_file, prepare
from .upstream import pristine_tree

CONFIGURE = (
    "--enable-cassert",
    "--enable-depend",
    "--enable-injection-points",
    "--enable-tap-tests",
    "CFLAGS=-O0",
)
AIO = "src/backend/storage/aio"
TEST_AIO = "src/test/modules/test_aio"
TEST_POOL = "src/test/modules/test_io_pool"
TEST_READ_PATH = "src/test/modules/test_read_path"
MODULE = re.compile(r"(src/test/modules|contrib)/\w+/")

NO_LINUX = """
#include "postgres.h"
#include <fcntl.h>
#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>
#undef RWF_NOWAIT
#undef __linux__
"""


def apply_series(project: Project, patches: Sequence[Path], tree: Path) -> list[str]:
    """Apply the files with git am, prove that we test the result, and list its commits."""
    shutil.copytree(pristine_tree(project), tree)
    options = [*sender(), "-c", "gc.auto=0"]
    git(tree, "init", "--quiet")
    git(tree, "add", "--all", "--force")
    git(tree, *options, "commit", "--quiet", "--message=Upstream")
    git(tree, *options, "am", "--quiet", "--whitespace=error", *patches)

    prepare(project)
    apply_patch(project, BUILD_PATCH, tree)
    ignored = (f"--exclude={name}" for name in (".git", MANIFEST, "__pycache__"))
    capture(["diff", "--recursive", "--brief", *ignored, tree, project.tree()])
    git(tree, "checkout", "--quiet", ".")
    return git(tree, "rev-list", "--reverse", f"-{len(patches)}", "HEAD").decode().split()


class Review:
    def __init__(self, scratch: Scratch, tree: Path) -> None:
        self.scratch = scratch
        self.tree = tree
        self.in_parallel = f"PROVE_FLAGS=-j{2 * (os.cpu_count() or 1)}"

    def run(self, *command: str | Path) -> str:
        as_builder: Command = unprivileged(self.scratch.path, command)
        return capture(as_builder, cwd=self.tree).decode()

    def make(self, *args: str) -> None:
        self.run("make", "-s", f"-j{os.cpu_count()}", "COPT=-Werror", *args)

    def git(self, *args: str) -> list[str]:
        return self.run("git", "-c", "safe.directory=*", *args).splitlines()

    def check_headers(self, headers: Sequence[str]) -> None:
        # It checks every header under its first argument.
        only = self.scratch.path / "headers"
        shutil.rmtree(only, ignore_errors=True)
        for header in headers:
            copy_file(self.tree / header, only / header)
        for language in ([], ["--cplusplus"]) if headers else ():
            self.run("src/tools/pginclude/headerscheck", *language, only, self.tree)

    def check_commit(self, commit: str) -> None:
        self.git("checkout", "--quiet", commit)
        step(f"Checking: {self.git('log', '-1', '--format=%s')[0]}")
        message = self.git("log", "-1", "--format=%B")
        if len(message) < 4 or max(map(len, message)) > 76:
            raise ForkError("its message needs a body, and lines of at most 76 characters")
        files = self.git("diff", "--name-only", "HEAD^")

        self.make("world-bin")
        self.make("-C", "src/tools/pg_bsd_indent")
        code = [path for path in files if path.endswith((".c", ".h"))]
        indent = "--indent=src/tools/pg_bsd_indent/pg_bsd_indent"
        if code:
            self.run("perl", "src/tools/pgindent/pgindent", indent, "--check", "--diff", *code)
        self.check_headers([path for path in code if path.endswith(".h")])
        if any(path.endswith(".sgml") for path in files):
            self.make("-C", "doc/src/sgml", "check")

        # Code that nothing of upstream's calls yet cannot change what test_aio sees.
        edited = self.git("diff", "--name-only", "--diff-filter=M", "HEAD^")
        if any(path.startswith("src/backend/storage/") and path.endswith(".c") for path in edited):
            self.make("-C", TEST_AIO, "check", self.in_parallel)
        for module in sorted({found[0] for path in files if (found := MODULE.match(path))}):
            own = [path.removeprefix(module) for path in files if path.startswith(f"{module}t/0")]
            chosen = [f"PROVE_TESTS={' '.join(own)}"] if own else []
            self.make("-C", module, "check", self.in_parallel, *chosen)

    def check_without_linux_calls(self) -> None:
        step("Checking: without the calls that only Linux has")
        header = self.scratch.path / "no_linux.h"
        header.write_text(NO_LINUX)
        for directory in (AIO, TEST_READ_PATH):
            self.make("-C", directory, "clean")
            self.make("-C", directory, f"COPT=-Werror -include {header}")
        self.make("-C", "src/backend")
        if "preadv2" in self.run("nm", "src/backend/postgres"):
            raise ForkError("the server still calls preadv2()")
        self.make("-C", TEST_POOL, "check", "PROVE_TESTS=t/004_faults.pl")
        self.make("-C", TEST_READ_PATH, "check", "PROVE_TESTS=t/004_errors.pl t/008_ddl.pl")


def review(project: Project, scratch: Scratch, patches: Sequence[Path]) -> None:
    step("Applying the patches with git am")
    tree = scratch.path / "postgresql"
    commits = apply_series(project, patches, tree)
    checker = Review(scratch, tree)
    step("Running configure")
    checker.run("./configure", *CONFIGURE)
    for commit in commits:
        checker.check_commit(commit)
    checker.check_without_linux_calls()
    step("Every patch passes")
