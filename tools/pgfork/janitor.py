"""Clean-up that happens however we end, SIGKILL included.

A janitor is a process in a session of its own, out of reach of the terminal's
signals.  We tell it what to undo as we go.  When its input closes, because we
have finished or died, it undoes what is left, newest first.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A chore is a command, or [STOP, pid] for a process of ours.
STOP = "@stop"


class Janitor:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__],
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self) -> Janitor:  # noqa: PYI034 (Self needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def _tell(self, wanted: bool, chore: list[str]) -> None:
        assert self._process.stdin
        print(json.dumps([wanted, chore]), file=self._process.stdin, flush=True)

    def at_end(self, *command: str | Path) -> None:
        self._tell(True, [str(word) for word in command])

    @contextmanager
    def watching(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        """Make sure that a child does not outlive this block."""
        chore = [STOP, str(process.pid)]
        self._tell(True, chore)
        try:
            yield
        finally:
            if process.returncode is None:
                stop(process.pid)
            self._tell(False, chore)
            process.wait()


def has_ended(pid: int) -> bool:
    import psutil  # A janitor with only commands to run needs no virtual environment.

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop(pid: int) -> None:
    """To a postmaster, SIGINT is a fast shutdown and SIGQUIT an immediate one."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, number)
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            if has_ended(pid):
                return
            time.sleep(0.005)


def main() -> None:
    chores: list[list[str]] = []
    for line in sys.stdin:
        wanted, chore = json.loads(line)
        if wanted:
            chores.append(chore)
        else:
            chores.remove(chore)
    for chore in reversed(chores):
        if chore[0] == STOP:
            stop(int(chore[1]))
        else:
            subprocess.run(chore, check=False)


if __name__ == "__main__":
    main()
