"""./fork test --full platforms: build as a commitfest's other machines would.  Nothing is run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from . import packages
from .build import Build
from .lint import compile_strictly, our_c_files
from .process import capture
from .project import Project

PACKAGES = ("clang", "gcc-i686-linux-gnu", "gcc-mingw-w64-x86-64-posix", "libc6-dev-i386-cross")

OPTIONS = (
    *("--auto-features=disabled", "-Dliburing=disabled", "-Dtap_tests=disabled"),
    *(
        "-Dcassert=true",
        "-Dinjection_points=true",
        "-Dssl=none",
        "-Doptimization=0",
        "-Ddebug=false",
    ),
)

CROSS = """
[binaries]
c = '{triplet}-{compiler}'
ar = '{triplet}-ar'
strip = '{triplet}-strip'
{more}
[host_machine]
system = '{system}'
cpu_family = '{family}'
cpu = '{cpu}'
endian = 'little'
[properties]
needs_exe_wrapper = true
"""

MACHINES = {
    "mingw": CROSS.format(
        triplet="x86_64-w64-mingw32",
        compiler="gcc-posix",
        more="windres = 'x86_64-w64-mingw32-windres'",
        system="windows",
        family="x86_64",
        cpu="x86_64",
    ),
    "32-bit": CROSS.format(
        triplet="i686-linux-gnu", compiler="gcc", more="", system="linux", family="x86", cpu="i686"
    ),
    "clang": "[binaries]\nc = 'clang'\n",
}


def targets_with(build: Build, files: Sequence[Path]) -> list[str]:
    """Our modules and programs, and so the server, which they need first."""
    return [
        str(Path(target["filename"][0]).relative_to(build.directory))
        for target in json.loads(capture(["meson", "introspect", "--targets", build.directory]))
        if any(
            Path(name) in files
            for each in target["target_sources"]
            for name in each.get("sources", ())
        )
    ]


def objects_of(build: Build, files: Sequence[Path]) -> list[str]:
    entries = json.loads((build.directory / "compile_commands.json").read_text())
    return [
        each["output"] for each in entries if (build.directory / each["file"]).resolve() in files
    ]


def build_for_platforms(project: Project, options: Sequence[str]) -> None:
    packages.ensure(PACKAGES)
    for name, machine in MACHINES.items():
        file = project.work / f"{name}.ini"
        if not file.exists() or file.read_text() != machine:
            file.write_text(machine)
        kind = "cross" if "[host_machine]" in machine else "native"
        # Only on Windows can linking fail, for a variable that is not exported.  And its
        # headers take most of the time, unless they are precompiled.
        windows = "'windows'" in machine
        more = [f"--{kind}-file={file}", f"-Db_pch={str(windows).lower()}"]
        build = Build(project, name, [*more, *OPTIONS, *options])
        build.configure()
        sources = [path for path in our_c_files(project) if path.suffix == ".c"]
        build.compile(*(targets_with if windows else objects_of)(build, sources))
        compile_strictly(build, sources)
