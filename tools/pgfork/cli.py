"""The command line of ./fork."""

from __future__ import annotations

import argparse
import random
import sys
from pathlib import Path

from . import packages
from .build import Build, checked_install, private_install, test_build
from .checkout import checkout, refresh
from .cluster import Scratch
from .demo import run_demo
from .full import PARTS, test_fully
from .janitor import Janitor
from .lint import lint
from .process import run_main, step
from .project import Project
from .soak import soak
from .tree import prepare
from .watch import watch


def seconds(text: str) -> float:
    if not 0.01 <= float(text) <= 3600:
        raise argparse.ArgumentTypeError("must be from 0.01 to 3600")
    return float(text)


def minutes(text: str) -> float:
    if not 0.1 <= float(text) <= 100_000:
        raise argparse.ArgumentTypeError("must be from 0.1 to 100000")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./fork", description="PostgreSQL 18 with a self-sizing pool of I/O workers."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )

    passed_on = "Other options go to meson setup, such as -Dssl=openssl or --buildtype=release."

    add("run", "build, then watch the pool grow and shrink on a scratch cluster")

    watcher = add(
        "watch",
        "show a running server's pool, live",
        "The server needs the extension pg_io_workers. PGHOST and the like apply.",
    )
    watcher.add_argument(
        "conninfo", nargs="?", metavar="CONNINFO", help="a database name, connection string or URI"
    )
    watcher.add_argument("--interval", type=seconds, default=1.0, metavar="SECONDS")

    test = add("test", "run the tests, with assertions and injection points", passed_on)
    test.add_argument(
        "suites", nargs="*", metavar="SUITE", help="run only these, such as test_io_pool or regress"
    )
    test.add_argument(
        "--full",
        action="store_true",
        help=f"run the long checks too; SUITE then picks among: {', '.join(PARTS)}",
    )

    soaker = add("soak", "run self-checking queries under random reloads, signals and crashes")
    soaker.add_argument(
        "minutes", nargs="?", type=minutes, default=30, metavar="MINUTES", help="default: 30"
    )
    soaker.add_argument("--seed", type=int, metavar="N", help="repeat an earlier run's choices")

    install = add("install", "build and install optimised binaries", passed_on)
    install.add_argument("--prefix", type=Path, required=True, metavar="DIR")
    install.add_argument(
        "--stock",
        action="store_true",
        help="build PostgreSQL without our series, with the same flags",
    )

    add("lint", "check our code with pgindent, the compiler and the linters")
    add("checkout", "make a git repository: upstream, then one commit a patch").add_argument(
        "directory", type=Path, metavar="DIR"
    )
    add("refresh", "write a checkout's edits back to patches/ and src/").add_argument(
        "directory", type=Path, metavar="DIR"
    )
    add("prepare", "update the patched tree and list its inputs (meson runs this)").add_argument(
        "--stock", action="store_true", help="the tree without our series"
    )
    return parser


def join_meson_options(words: list[str]) -> list[str]:
    """Turn "-D a=b" into "-Da=b", so that the value is not taken for a suite."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] == "-D":
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def dispatch(project: Project, args: argparse.Namespace, meson_options: list[str]) -> None:
    if args.command == "run":
        packages.ensure(packages.BUILD)
        run_demo(project, private_install(project))
    elif args.command == "watch":
        watch(project, args.conninfo, args.interval)
    elif args.command == "lint":
        packages.ensure(packages.LINT)
        lint(project)
    elif args.command == "test":
        packages.ensure(packages.TEST)
        if args.full:
            test_fully(project, args.suites, meson_options)
        else:
            test_build(project, meson_options).test(args.suites)
    elif args.command == "soak":
        packages.ensure(packages.BUILD)
        bindir = checked_install(project) / "bin"
        seed = random.randrange(10**9) if args.seed is None else args.seed
        with Janitor() as janitor:
            soak(bindir, Scratch(project.work, janitor), args.minutes, seed)
    elif args.command == "install":
        packages.ensure(packages.BUILD)
        prefix = args.prefix.expanduser().absolute()
        name = "stock-release" if args.stock else "release"
        Build(project, name, [f"--prefix={prefix}", *meson_options], args.stock).install()
        step(f"Installed in {prefix}")
    elif args.command == "checkout":
        packages.ensure(packages.SOURCE)
        checkout(project, args.directory.absolute())
    elif args.command == "refresh":
        print("\n".join(refresh(project, args.directory.absolute())) or "Nothing to refresh.")
    elif args.command == "prepare":
        print("\n".join(prepare(project, args.stock)))


def main() -> int:
    parser = make_parser()
    args, meson_options = parser.parse_known_args(join_meson_options(sys.argv[1:]))
    if meson_options and args.command not in ("test", "install"):
        parser.error(f"unrecognized arguments: {' '.join(meson_options)}")
    return run_main("./fork", lambda: dispatch(Project.here(), args, meson_options))
