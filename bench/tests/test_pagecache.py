"""Making room in memory for a cold run."""

import resource
import unittest

import psutil

from iobench import pagecache

SIZE = 256 << 20


def resident_bytes():
    return psutil.Process().memory_info().rss


def peak_resident_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


@unittest.skipUnless(psutil.LINUX, "needs Linux")
class Room(unittest.TestCase):
    def test_memory_is_touched_and_then_left_free(self):
        before = resident_bytes()
        with pagecache.room(SIZE):
            self.assertGreater(peak_resident_bytes() - before, 0.9 * SIZE)
            self.assertLess(resident_bytes() - before, 0.1 * SIZE)
