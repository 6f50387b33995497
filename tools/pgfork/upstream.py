"""Getting the pinned PostgreSQL source, and proving that it is that source."""

from __future__ import annotations

import configparser
import hashlib
import http.client
import os
import re
import shutil
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from .process import capture, step
from .project import ForkError, Project

OFFICIAL_SITE = "https://ftp.postgresql.org/pub/source"
DEBIAN_SUITES = ("forky", "sid")


@dataclass(frozen=True)
class Pin:
    version: str
    sha256: str

    @classmethod
    def read(cls, project: Project) -> Pin:
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
        try:
            parser.read_string((project.root / "upstream.ini").read_text("utf-8-sig"))
            pin = cls(parser.get("postgresql", "version"), parser.get("postgresql", "sha256"))
        except (configparser.Error, UnicodeError) as error:
            raise ForkError(f"upstream.ini: {error}") from error
        if not re.fullmatch(r"\d+\.\d+", pin.version):
            raise ForkError(f'upstream.ini: version "{pin.version}" is not like 18.6')
        if not re.fullmatch(r"[0-9a-f]{64}", pin.sha256):
            raise ForkError("upstream.ini: sha256 is not 64 lower-case hexadecimal digits")
        return pin

    @property
    def filename(self) -> str:
        return f"postgresql-{self.version}.tar.bz2"

    def verify(self, path: Path, origin: str) -> None:
        found = hashlib.sha256(path.read_bytes()).hexdigest()
        if found != self.sha256:
            raise ForkError(
                f"wrong checksum for {origin}: {self.filename} has SHA-256 "
                f"{self.sha256}, but this file has {found}"
            )


def from_debian(pin: Pin, scratch: Path) -> Path:
    """Fetch Debian's copy through a private apt state, leaving the system's alone."""
    lists = scratch / "lists"
    (lists / "partial").mkdir(parents=True)
    # Unlike the default listing, this works before any "apt-get update".
    configured = (
        capture(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
        .decode()
        .split()
    )
    mirrors = [uri for uri in configured if uri.rstrip("/").endswith("/debian")]
    if not mirrors:
        raise ForkError("apt is not configured with a Debian mirror")

    # This machine's keyring may predate these suites.  The pinned checksum is
    # what we trust, and nothing else that comes from them is used.
    sources = scratch / "sources.list"
    sources.write_text(
        "".join(f"deb-src [trusted=yes] {mirrors[0]} {suite} main\n" for suite in DEBIAN_SUITES)
    )
    apt = [
        "apt-get",
        "-q",
        f"-oDir::Etc::sourcelist={sources}",
        "-oDir::Etc::sourceparts=-",
        f"-oDir::State::lists={lists}",
        f"-oDir::Cache={scratch}",
    ]
    package = f"postgresql-{pin.version.split('.')[0]}"
    capture([*apt, "update"])
    capture([*apt, "source", "--download-only", "--only-source", package], cwd=scratch)
    tarball = scratch / f"{package}_{pin.version}.orig.tar.bz2"
    if not tarball.exists():
        raise ForkError(f"Debian has moved on from {pin.version}")
    return tarball


def from_official_site(pin: Pin, scratch: Path) -> Path:
    url = f"{OFFICIAL_SITE}/v{pin.version}/{pin.filename}"
    tarball = scratch / pin.filename
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            tarball.write_bytes(response.read())
    except (OSError, http.client.HTTPException) as error:
        raise ForkError(f"could not download {url}: {error}") from error
    return tarball


def find_tarball(pin: Pin, use_given: bool = True) -> Path:
    """Try $PG_TARBALL, the cache, Debian and the official site, in that order."""
    given = os.environ.get("PG_TARBALL")
    if given and use_given:
        if not Path(given).is_file():
            raise ForkError(f"PG_TARBALL is {given}, which is not a file")
        pin.verify(Path(given), f"PG_TARBALL ({given})")
        return Path(given).resolve()

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "postgresql-io-pool"
    cached = cache / pin.filename
    if cached.exists():
        pin.verify(cached, f"{cached} (remove it to download it again)")
        return cached

    cache.mkdir(parents=True, exist_ok=True)
    failures = []
    for origin, download in (
        ("Debian's source package", from_debian),
        ("the official site", from_official_site),
    ):
        step(f"Downloading {pin.filename} from {origin}")
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            try:
                tarball = download(pin, Path(scratch))
                pin.verify(tarball, "the download")
            except ForkError as error:
                failures.append(f"- {origin}: {error}")
                continue
            tarball.rename(cached)
            return cached
    raise ForkError(
        "\n".join([f"could not get {pin.filename}:", *failures, "Set PG_TARBALL to a copy of it."])
    )


def pristine_tree(project: Project, pin: Pin | None = None, use_given: bool = True) -> Path:
    """Return the unpacked source.  It is shared: never write to it."""
    pin = pin or Pin.read(project)
    tree = project.work / f"pristine-{pin.sha256[:12]}"
    with project.locked("pristine"):
        if not tree.is_dir():
            tarball = find_tarball(pin, use_given)
            step(f"Unpacking {pin.filename}")
            with tempfile.TemporaryDirectory(dir=project.work) as scratch:
                capture(["tar", "-xjf", tarball, "--no-same-owner", "-C", scratch])
                unpacked = Path(scratch) / f"postgresql-{pin.version}"
                if not unpacked.is_dir():
                    raise ForkError(f"{tarball} does not hold a directory {unpacked.name}")
                shutil.move(unpacked, tree)
    return tree
