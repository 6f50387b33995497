"""Model checking of the workers' sleep, wake and retire protocol."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).with_name("pool.pml")


def verify(*defines):
    with tempfile.TemporaryDirectory() as directory:
        for command in (
            ["spin", *defines, "-a", shutil.copy(MODEL, directory)],
            ["cc", "-O1", "-w", "-DSAFETY", "-o", "pan", "pan.c"],
            ["./pan"],
        ):
            output = subprocess.check_output(command, cwd=directory, text=True)
    return output


@unittest.skipUnless(shutil.which("spin"), "needs spin")
class Protocol(unittest.TestCase):
    def test_no_read_is_stranded(self):
        report = verify()
        self.assertIn("errors: 0", report)
        self.assertNotRegex(report, "not completed|too small|out of memory")

    def test_each_guard_is_needed(self):
        for guard in ("PASSING_ON", "DRAINING", "FALLBACK"):
            with self.subTest(guard):
                self.assertIn("assertion violated (depth==0)", verify(f"-DWITHOUT_{guard}"))
