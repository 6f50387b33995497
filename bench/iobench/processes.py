"""What a server's processes use, while they run and when they have ended."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from pgfork.project import ForkError


class Usage(NamedTuple):
    seconds: float  # of CPU time
    switches: int


def total(postmaster: int, measure: Callable[[psutil.Process], float]) -> float:
    parent = psutil.Process(postmaster)
    amount = 0.0
    for process in (parent, *parent.children()):
        with suppress(psutil.Error):
            amount += measure(process)
    return amount


def memory_mb(postmaster: int) -> float:
    """Count shared pages once, by adding up proportional set sizes."""
    return total(postmaster, lambda process: process.memory_full_info().pss) / 2**20


def usage_so_far(postmaster: int) -> Usage:
    """This misses the context switches of children that have exited."""
    return Usage(
        total(postmaster, lambda process: sum(process.cpu_times()[:4])),
        round(total(postmaster, lambda process: sum(process.num_ctx_switches()))),
    )


def stop(server: subprocess.Popen[bytes], signal: int) -> Usage:
    """Stop a server, and return all that it and its children ever used."""
    server.send_signal(signal)
    if server.returncode is not None:
        raise ForkError(f"the server exited by itself, with status {server.returncode}")
    _, status, usage = os.wait4(server.pid, 0)
    server.returncode = os.waitstatus_to_exitcode(status)
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_nvcsw + usage.ru_nivcsw)
