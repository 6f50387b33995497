"""The system packages that each command needs."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

from .process import quoted, show, step
from .project import ForkError

# Debian's and Ubuntu's names.
SOURCE = ("bzip2", "ca-certificates", "git")
BUILD = (
    *SOURCE,
    "bison",
    "ccache",
    "flex",
    "gcc",
    "libc6-dev",
    "libicu-dev",
    "libipc-run-perl",
    "libreadline-dev",
    "liburing-dev",
    "make",
    "meson",
    "ninja-build",
    "perl",
    "pkg-config",
    "zlib1g-dev",
)
PACKAGING = ("dpkg-dev", "patchelf")
TEST = (*BUILD, *PACKAGING, "libfaketime", "procps", "python3-venv", "spin")
PACKAGE = (
    *BUILD,
    *PACKAGING,
    "libkrb5-dev",
    "libldap2-dev",
    "liblz4-dev",
    "libpam0g-dev",
    "libssl-dev",
    "libsystemd-dev",
    "libxml2-dev",
    "libxslt1-dev",
    "libzstd-dev",
    "uuid-dev",
)
REVIEW = (*BUILD, "docbook-xml", "docbook-xsl", "g++", "libxml2-utils", "procps", "xsltproc")
SLOW_DEVICE = ("e2fsprogs", "libfuse3-dev", "mount")
LINT = (*BUILD, "libfuse3-dev", "libperl-critic-perl", "shellcheck")


def missing(packages: Sequence[str]) -> list[str]:
    listing = subprocess.run(
        ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages],
        capture_output=True,
        text=True,
        check=False,
    ).stdout.splitlines()
    return [name for name in packages if f"{name} installed" not in listing]


def ensure(packages: Sequence[str]) -> None:
    """Install what is missing, asking first if there is someone to ask."""
    if not shutil.which("dpkg-query"):
        step(f"Not a Debian system, so assuming that you have: {' '.join(packages)}")
        return
    wanted = missing(packages)
    if wanted:
        install(["install", *wanted], f"Missing: {' '.join(wanted)}")


def install(arguments: Sequence[str], lack: str) -> None:
    """Run a command of apt-get's that installs what is lacking."""
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    update = [*sudo, "apt-get", "update"]
    command = [*sudo, "apt-get", "-y", "--no-install-recommends", *arguments]
    refusal = ForkError(f"{lack}\nInstall with:\n    {quoted(update)} && {quoted(command)}")
    if sudo and not (sys.stdin.isatty() and shutil.which("sudo")):
        raise refusal
    if sys.stdin.isatty():
        try:
            answer = input(f"{lack}\nInstall with apt-get? [y/N] ")
        except EOFError:
            answer = ""
        if answer.strip().lower() not in ("y", "yes"):
            raise refusal

    step(f"{lack}; installing")
    try:
        show(update)
    except ForkError as error:
        # One broken third-party source does not keep us from Debian's.
        step(f"{error}; trying with the package lists that we have")
    try:
        show(command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})
    except ForkError as error:
        raise refusal from error
