"""Configuring, compiling, installing and testing through the root meson.build."""

from __future__ import annotations

import ctypes
import errno
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .process import capture, show, step
from .project import ForkError, Project
from .tree import prepare
from .venv import environment_for

# Holds the arguments that a build directory was configured with.
ARGUMENTS = "fork-arguments.json"

# In the form that distributions use, which drivers therefore parse: "18.6 (io-pool)".
FORK_VERSION = "-Dextra_version= (io-pool)"

# The same on every architecture but Alpha and MIPS.
SYS_IO_URING_SETUP = 425


@cache
def io_uring_options() -> tuple[str, ...]:
    """Upstream's tests use io_uring if it is built in, though a container may refuse it."""
    if sys.platform != "linux":
        return ()
    # A kernel that allows the call objects to its arguments.
    ctypes.CDLL(None, use_errno=True).syscall(SYS_IO_URING_SETUP, 0, None)
    if ctypes.get_errno() not in (errno.EPERM, errno.EACCES, errno.ENOSYS):
        return ()
    step("io_uring is refused here, so test_aio and test_lookahead skip their tests of that method")
    return ("-Dliburing=disabled",)


def find_meson(project: Project) -> None:
    """Put a meson and a ninja from PyPI first on the PATH, if the system's is too old."""
    if not shutil.which("meson") or capture(["meson", "--version"]).startswith(b"0."):
        venv = environment_for(project, project.root / "tools" / "meson" / "requirements.txt")
        programs = venv.parent / "programs"  # without its Python
        programs.mkdir(exist_ok=True)
        for name in ("meson", "ninja"):
            if not (programs / name).exists():
                (programs / name).symlink_to(venv / name)
        os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"


def qualify(options: Sequence[str], tree: Path) -> list[str]:
    """Direct -DNAME=VALUE at the subproject when NAME is one of PostgreSQL's options."""
    theirs = re.findall(r"^option\('(\w+)'", (tree / "meson_options.txt").read_text(), re.MULTILINE)
    qualified = []
    for option in options:
        match = re.fullmatch(r"-D(?:postgresql:)?(\w+)=(.*)", option, re.DOTALL)
        if match and match[1] in theirs:
            qualified.append(f"-D{tree.name}:{match[1]}={match[2]}")
        else:
            qualified.append(option)
    return qualified


@dataclass(frozen=True)
class Build:
    project: Project
    name: str
    options: Sequence[str] = ()
    stock: bool = False

    @property
    def directory(self) -> Path:
        return self.project.work / f"build-{self.name}"

    def configure(self) -> None:
        find_meson(self.project)
        prepare(self.project, self.stock)
        arguments = qualify(self.options, self.project.tree(self.stock))
        if self.stock:
            arguments.append("-Dstock=true")

        # Start again when the options differ: meson would remember old ones.
        record = self.directory / ARGUMENTS
        if record.exists() and json.loads(record.read_text()) == arguments:
            # Meson may have to configure again, and would say too much about it.
            capture(["ninja", "-C", self.directory, "build.ninja"])
            return
        step(f"Configuring the {self.name} build")
        shutil.rmtree(self.directory, ignore_errors=True)
        capture(["meson", "setup", self.directory, *arguments], cwd=self.project.root)
        record.write_text(json.dumps(arguments))

    def compile(self, *targets: str) -> None:
        self.configure()
        # Two ninjas in one directory would spoil each other's files.
        with self.project.locked(self.directory.name):
            self._run_ninja(targets)

    def _run_ninja(self, targets: Sequence[str]) -> None:
        step(f"Compiling the {self.name} build")
        command = ["ninja", "-C", str(self.directory), *targets]
        # Without this, ccache would not share objects between build directories.
        # And a build with sanitizers runs some of its own programs, which never free.
        env = {"CCACHE_NOHASHDIR": "1", "ASAN_OPTIONS": "detect_leaks=0", **os.environ}
        if sys.stdout.isatty():
            show(command, env=env)
            return

        # In a log, a line for every tenth is progress enough.
        env["NINJA_STATUS"] = "[%f/%t] "
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as ninja:
            assert ninja.stdout
            reported = 0
            for line in ninja.stdout:
                status = re.match(r"\[(\d+)/(\d+)\] ", line)
                tenths = 10 * int(status[1]) // int(status[2]) if status else reported
                if not status or tenths != reported:
                    print(line, end="", file=sys.stderr, flush=True)
                reported = tenths
        if ninja.returncode != 0:
            raise ForkError(f"the {self.name} build failed")

    def install(self) -> None:
        self.compile()
        step(f"Installing the {self.name} build")
        capture(["meson", "install", "-C", self.directory, "--no-rebuild", "--only-changed"])

    def test(
        self, suites: Sequence[str], skip: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self.configure()
        selection = [f"--suite={name}" for name in self.full_names(suites and ["setup", *suites])]
        selection += [f"--no-suite={name}" for name in self.full_names(skip)]
        self.compile("all", "meson-test-prereq")
        step("Testing")
        show(
            [
                "meson",
                "test",
                "-C",
                self.directory,
                "--no-rebuild",
                "--print-errorlogs",
                *selection,
            ],
            env={**os.environ, **(env or {})},
        )

    def full_names(self, suites: Sequence[str]) -> list[str]:
        if not suites:
            return []
        tests = json.loads(capture(["meson", "introspect", "--tests", self.directory]))
        known = {suite.partition(":")[2]: suite for test in tests for suite in test["suite"]}
        unknown = [suite for suite in suites if suite not in known]
        if unknown:
            choices = sorted(name for name in known if not name.endswith("-running"))
            raise ForkError(f"no suite named {', '.join(unknown)}; there are: {' '.join(choices)}")
        return [known[suite] for suite in suites]


def test_options() -> list[str]:
    return ["-Dcassert=true", "-Dinjection_points=true", *io_uring_options()]


def test_build(project: Project, options: Sequence[str] = ()) -> Build:
    return Build(project, "test", [*test_options(), *options])


def private_build(project: Project, stock: bool = False) -> Build:
    """Optimised binaries for our own use."""
    name = "stock" if stock else "fork"
    return Build(project, name, [f"--prefix={project.work / f'install-{name}'}"], stock)


def private_install(project: Project, stock: bool = False) -> Path:
    """Install those, and return their prefix."""
    build = private_build(project, stock)
    build.install()
    return project.work / f"install-{build.name}"


def checked_install(project: Project) -> Path:
    """The same with assertions."""
    prefix = project.work / "install-checked"
    Build(project, "checked", [*test_options(), f"--prefix={prefix}"]).install()
    return prefix
