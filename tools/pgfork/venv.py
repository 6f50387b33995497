"""Python packages from PyPI, kept apart from the system's."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from . import packages
from .process import capture, step
from .project import Project


def environment_for(project: Project, requirements: Path) -> Path:
    """Return the bin directory of an environment that has these requirements."""
    venv = project.work / f"venv-{requirements.parent.name}"
    installed = venv / "requirements.txt"
    with project.locked(venv.name):
        if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
            packages.ensure(["python3-venv"])
            step(f"Installing {requirements.relative_to(project.root)} in {venv}")
            capture([sys.executable, "-m", "venv", "--clear", venv])
            capture([venv / "bin" / "pip", "install", "--quiet", "-r", requirements])
            installed.write_bytes(requirements.read_bytes())
    return venv / "bin"


def python_for(project: Project, directory: str) -> Path:
    """Return a Python that has the requirements of this directory of ours."""
    return environment_for(project, project.root / directory / "requirements.txt") / "python"


def become(python: Path, arguments: Sequence[str | Path]) -> NoReturn:
    os.execv(python, (python, *arguments))


def enter(project: Project, directory: str) -> None:
    """Start this program again with those requirements, unless it has them."""
    python = python_for(project, directory)
    if Path(sys.prefix).resolve() != python.parents[1].resolve():
        become(python, sys.argv)


if __name__ == "__main__":
    become(python_for(Project.here(), sys.argv[1]), sys.argv[2:])
