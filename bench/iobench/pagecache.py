"""Putting given files in or out of the page cache, and checking that it worked."""

from __future__ import annotations

import ctypes
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pgfork.project import ForkError

# The share of pages that may be in the wrong state.
TOLERANCE = 0.02

WARM_ATTEMPTS = 2

# Linux reports only free blocks of 2 MB or more to a hypervisor.
PIN_EVERY_BYTES = 3 << 19

libc = ctypes.CDLL(None, use_errno=True)


def resident_pages(path: Path) -> tuple[int, int]:
    """Return how many of a file's pages are cached, and how many it has."""
    size = path.stat().st_size
    if size == 0:
        return 0, 0
    pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapping:
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        if libc.mincore(ctypes.c_void_p(address), ctypes.c_size_t(size), pages) != 0:
            raise OSError(ctypes.get_errno(), f"mincore failed for {path}")
    return len(pages) - pages.raw.count(0), len(pages)


def resident_share(files: Sequence[Path]) -> float:
    counts = [resident_pages(path) for path in files]
    return sum(cached for cached, _ in counts) / max(1, sum(total for _, total in counts))


@contextmanager
def room(size: int) -> Iterator[None]:
    """Have this much free memory that is as quick to use as on real hardware.

    A virtual machine may give free memory back to its host every few seconds, and a cold
    run that has to fault it in again can take twice as long.  So touch some, and free
    all but scattered pages of it.  The kernel hands out such small blocks first.
    """
    pins = max(1, size // PIN_EVERY_BYTES)
    with mmap.mmap(-1, pins * PIN_EVERY_BYTES, flags=mmap.MAP_PRIVATE) as region:
        with suppress(OSError):  # a kernel without huge pages
            region.madvise(mmap.MADV_NOHUGEPAGE)
        region[:: mmap.PAGESIZE] = bytes(len(region) // mmap.PAGESIZE)
        for start in range(0, len(region), PIN_EVERY_BYTES):
            region.madvise(
                mmap.MADV_DONTNEED, start + mmap.PAGESIZE, PIN_EVERY_BYTES - mmap.PAGESIZE
            )
        yield


def evict(files: Sequence[Path]) -> None:
    for path in files:
        with open(path, "rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    share = resident_share(files)
    if share > TOLERANCE:
        raise ForkError(f"{share:.0%} of the data stays cached on this file system")


def warm(files: Sequence[Path]) -> None:
    # The kernel may drop some as we go, even with memory to spare.
    for _ in range(WARM_ATTEMPTS):
        for path in files:
            cached, total = resident_pages(path)
            if cached < total:
                # From empty, so that what ran before does not decide the size of its folios.
                with open(path, "rb", buffering=0) as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                    while file.read(1 << 20):
                        pass
        share = resident_share(files)
        if share >= 1 - TOLERANCE:
            return
    raise ForkError(f"only {share:.0%} of the data fits in the page cache")
