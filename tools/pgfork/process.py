"""Running other programs."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Union

from .project import ForkError

Command = Sequence[Union[str, Path]]


def step(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def quoted(command: Command) -> str:
    return shlex.join(str(word) for word in command)


class CommandError(ForkError):
    def __init__(self, command: Command, said: str) -> None:
        super().__init__(f"{quoted(command)} failed:\n{said}")
        self.said = said


def capture(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> bytes:
    """Return a command's output, or fail with what it said."""
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, input=stdin, capture_output=True, check=False
        )
    except FileNotFoundError as error:
        raise ForkError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        said = (done.stdout[-2000:] + done.stderr).decode(errors="replace").strip()
        raise CommandError(command, said)
    return done.stdout


def show(
    command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> None:
    """Run a command that reports its own progress."""
    try:
        status = subprocess.run(command, cwd=cwd, env=env, check=False).returncode
    except FileNotFoundError as error:
        raise ForkError(f"cannot run {command[0]}: {error.strerror}") from error
    if status != 0:
        raise ForkError(f"{quoted(command)} failed with exit status {status}")


def git(directory: Path, *args: str | Path, stdin: bytes = b"") -> bytes:
    """Run git in `directory` alone, whatever the user's configuration says.

    Settings such as apply.whitespace or diff.noprefix would otherwise change
    the tree that we build or the patches that we write.
    """
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update(
        GIT_CEILING_DIRECTORIES=str(directory.resolve().parent),
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        GIT_LITERAL_PATHSPECS="1",
    )
    return capture(["git", *args], cwd=directory, env=env, stdin=stdin)


def run_main(program: str, body: Callable[[], None]) -> int:
    """Run a program's body so that every way of ending it cleans up."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        # An impatient second Ctrl-C must not cut the clean-up short.
        for ending in endings:
            signal.signal(ending, lambda *_: None)
        raise KeyboardInterrupt

    for ending in endings:
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, interrupt)
    try:
        body()
    except (ForkError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"\n{program}: interrupted", file=sys.stderr)
        return 130
    return 0
