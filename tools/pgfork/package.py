"""./fork package: production binaries, as a relocatable tarball or a Debian package."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .build import FORK_VERSION, Build
from .checkout import identity
from .process import capture, step
from .project import Project
from .upstream import Pin

FEATURES = (
    "gssapi",
    "icu",
    "ldap",
    "liburing",
    "libxml",
    "libxslt",
    "lz4",
    "pam",
    "readline",
    "systemd",
    "zlib",
    "zstd",
)
OPTIONS = (
    # What goes in must not depend on what happens to be installed here.
    "--auto-features=disabled",
    *(f"-D{feature}=enabled" for feature in FEATURES),
    "-Dssl=openssl",
    "-Duuid=e2fs",
    "--libdir=lib",
    FORK_VERSION,
)

NAME = "postgresql-io-pool"


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def make_relocatable(prefix: Path, symbols: Path) -> list[Path]:
    """Move debug symbols out, and point each binary at our libraries, wherever they are."""
    libraries = next(prefix.rglob("libpq.so.5")).parent
    binaries = sorted(filter(is_elf, prefix.rglob("*")))
    for binary in binaries:
        notes = capture(["readelf", "--notes", binary], env={**os.environ, "LC_ALL": "C"})
        build_id = re.search(r"Build ID: (\w\w)(\w+)", notes.decode())
        if build_id:
            target = symbols / ".build-id" / build_id[1] / f"{build_id[2]}.debug"
            target.parent.mkdir(parents=True, exist_ok=True)
            capture(["objcopy", "--only-keep-debug", binary, target])
            target.chmod(0o644)
        capture(["strip", "--strip-unneeded", binary])
        relative = os.path.relpath(libraries, binary.parent)
        capture(["patchelf", "--set-rpath", f"$ORIGIN/{relative}", binary])
    for archive in prefix.rglob("*.a"):
        capture(["strip", "--strip-debug", archive])
    return binaries


def write_checksum(path: Path) -> None:
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    path.with_name(f"{path.name}.sha256").write_text(f"{digest}  {path.name}\n")


def write_tarball(directory: Path, output: Path) -> Path:
    path = output / f"{directory.name}.tar.gz"
    owned_by_root = ["--owner=0", "--group=0", "--mode=u=rwX,go=rX", "--sort=name"]
    with open(path, "wb") as file:
        file.write(capture(["tar", "-cz", *owned_by_root, directory.name], cwd=directory.parent))
    return path


def shared_library_dependencies(binaries: Sequence[Path], scratch: Path, package: str) -> str:
    """Ask dpkg, telling it that our own libraries are this package's."""
    debian = scratch / "debian"
    debian.mkdir()
    (debian / "control").write_text(f"Source: {package}\n\nPackage: {package}\nArchitecture: any\n")
    ours = (re.fullmatch(r"(lib\w+)\.so\.(\d+)(\..*)?", binary.name) for binary in binaries)
    (debian / "shlibs.local").write_text("".join(f"{m[1]} {m[2]} {package}\n" for m in ours if m))
    found = capture(["dpkg-shlibdeps", "-O", f"-x{package}", *binaries], cwd=scratch)
    return found.decode().strip().partition("=")[2]


def write_deb(root: Path, fields: dict[str, str], output: Path) -> Path:
    _, name, _, email = (word.partition("=")[2] for word in identity())
    fields = {
        **fields,
        "Architecture": capture(["dpkg", "--print-architecture"]).decode().strip(),
        "Maintainer": f"{name} <{email}>",
        "Installed-Size": capture(["du", "-sk", root]).decode().split()[0],
    }
    (root / "DEBIAN").mkdir(exist_ok=True)
    (root / "DEBIAN" / "control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items()))
    capture(["chmod", "-R", "u=rwX,go=rX,a-s", root])
    path = output / "{Package}_{Version}_{Architecture}.deb".format(**fields)
    capture(["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, path])
    return path


def deb_prefix(version: str) -> Path:
    return Path("/opt") / NAME / version.partition(".")[0]


def assemble(installed: Path, version: str, deb: bool, output: Path) -> list[Path]:
    """Package an installation, which is used up, and return the files made."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=installed.parent) as name:
        scratch = Path(name)
        if deb:
            prefix = scratch / "main" / deb_prefix(version).relative_to("/")
            symbols = scratch / "symbols/usr/lib/debug"
            # dpkg-shlibdeps takes this for the root, when it follows $ORIGIN.
            (scratch / "main" / "DEBIAN").mkdir(parents=True)
        else:
            prefix = scratch / f"{NAME}-{version}-linux-{platform.machine()}"
            symbols = scratch / f"{prefix.name}-debug"
        prefix.parent.mkdir(parents=True, exist_ok=True)
        symbols.mkdir(parents=True)
        installed.rename(prefix)
        binaries = make_relocatable(prefix, symbols)

        if deb:
            package = f"{NAME}-{prefix.name}"
            main = {
                "Package": package,
                "Version": version,
                "Section": "database",
                "Depends": shared_library_dependencies(binaries, scratch, package),
                "Description": "PostgreSQL with a self-sizing pool of I/O workers\n"
                f" The server, clients, contrib and PGXS, all under {deb_prefix(version)}.",
            }
            debug = {
                "Package": f"{package}-dbgsym",
                "Version": version,
                "Section": "debug",
                "Depends": f"{package} (= {version})",
                "Description": f"debug symbols for {package}",
            }
            made = [
                write_deb(scratch / "main", main, output),
                write_deb(scratch / "symbols", debug, output),
            ]
        else:
            made = [write_tarball(prefix, output), write_tarball(symbols, output)]
    for path in made:
        write_checksum(path)
    return made


def package(project: Project, deb: bool, output: Path, options: Sequence[str]) -> None:
    version = Pin.read(project).version
    prefix = deb_prefix(version)
    build = Build(project, "package", [*OPTIONS, *options, f"--prefix={prefix}"])
    build.compile()
    step("Packaging")
    with tempfile.TemporaryDirectory(dir=project.work) as name:
        capture(["meson", "install", "-C", build.directory, "--no-rebuild", "--destdir", name])
        installed = Path(name) / prefix.relative_to("/")
        shutil.copy(project.tree() / "COPYRIGHT", installed)
        for path in assemble(installed, version, deb, output):
            print(path)
