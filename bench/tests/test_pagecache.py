"""Making room in memory for a cold run."""

import mmap
import unittest
from pathlib import Path

from iobench import pagecache

SIZE = 256 << 20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def peak_resident_bytes():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) << 10


@unittest.skipUnless(Path("/proc/self/statm").exists(), "needs Linux")
class Room(unittest.TestCase):
    def test_memory_is_touched_and_then_left_free(self):
        before = resident_bytes()
        with pagecache.room(SIZE):
            self.assertGreater(peak_resident_bytes() - before, 0.9 * SIZE)
            self.assertLess(resident_bytes() - before, 0.1 * SIZE)
