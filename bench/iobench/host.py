"""What the machine offers, and the small C programs that we build on it."""

from __future__ import annotations

import os
import platform
import re
import resource
from pathlib import Path

from pgfork.process import capture

SOURCES = Path(__file__).resolve().parents[1]


def compile_helper(name: str, library: str, directory: Path) -> Path:
    flags = capture(["pkg-config", "--cflags", "--libs", library]).decode().split()
    capture(["cc", "-O2", SOURCES / f"{name}.c", *flags, "-o", directory / name])
    return directory / name


def compile_preload(name: str, directory: Path) -> Path:
    library = directory / f"{name}.so"
    if not library.exists():
        capture(["cc", "-O2", "-shared", "-fPIC", SOURCES / f"{name}.c", "-o", library])
    return library


def memory_bytes() -> int:
    """Physical memory, or the container's limit if that is less."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and limit.read_text().strip().isdigit():
        return min(memory, int(limit.read_text()))
    return memory


def cores() -> int:
    return len(os.sched_getaffinity(0))


def describe(scratch: Path) -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    file_system = capture(["findmnt", "-n", "-o", "FSTYPE", "--target", scratch]).decode().split()
    probed = capture([compile_helper("hostprobe", "liburing", scratch), scratch / "probe"])
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": str(cores()),
        "memory_gib": f"{memory_bytes() / 2**30:.0f}",
        "kernel": f"{platform.system()} {platform.release()}",
        "file_system": file_system[-1],
        "open_file_limit": str(resource.getrlimit(resource.RLIMIT_NOFILE)[0]),
        **dict(line.split("=", 1) for line in probed.decode().splitlines()),
    }
