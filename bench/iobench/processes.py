"""What a server's processes use, from /proc and from waiting for them."""

from __future__ import annotations

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pgfork.project import ForkError


class Usage(NamedTuple):
    seconds: float  # of CPU time
    switches: int


def stat_fields(directory: Path) -> list[str]:
    """The fields of proc_pid_stat(5), at their numbers there.  Names may hold spaces."""
    return ["", "", "", *(directory / "stat").read_text().rpartition(")")[2].split()]


def family(postmaster: int) -> list[Path]:
    found = [Path(f"/proc/{postmaster}")]
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if stat_fields(directory)[4] == str(postmaster):
                found.append(directory)
    return found


def total(postmaster: int, file: str, pattern: str) -> int:
    amount = 0
    for directory in family(postmaster):
        with suppress(OSError):
            amount += sum(map(int, re.findall(pattern, (directory / file).read_text())))
    return amount


def memory_mb(postmaster: int) -> float:
    """Count shared pages once, by adding up proportional set sizes."""
    return total(postmaster, "smaps_rollup", r"\nPss:\s+(\d+)") / 1024


def usage_so_far(postmaster: int) -> Usage:
    """This misses the context switches of children that have exited."""
    ticks = 0
    for directory in family(postmaster):
        with suppress(OSError):
            ticks += sum(map(int, stat_fields(directory)[14:18]))
    return Usage(
        ticks / os.sysconf("SC_CLK_TCK"), total(postmaster, "status", r"ctxt_switches:\s+(\d+)")
    )


def stop(server: subprocess.Popen[bytes], signal: int) -> Usage:
    """Stop a server, and return all that it and its children ever used."""
    server.send_signal(signal)
    if server.returncode is not None:
        raise ForkError(f"the server exited by itself, with status {server.returncode}")
    _, status, usage = os.wait4(server.pid, 0)
    server.returncode = os.waitstatus_to_exitcode(status)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_nvcsw + usage.ru_nivcsw)
