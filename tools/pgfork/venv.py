"""Python packages from PyPI, kept apart from the system's."""

from __future__ import annotations

import sys
from pathlib import Path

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
