"""A short soak, and that a soak can fail."""

from unittest import mock

from pgfork import soak
from pgfork.project import ForkError

from .support import BINDIR, ServerTest, needs_binaries


@needs_binaries
class Soak(ServerTest):
    def test_half_a_minute(self):
        outcome = soak.soak(BINDIR, self.scratch, 0.5, seed=1)
        self.assertGreater(outcome.worker_starts, 32)
        self.assertGreater(outcome.crashes, 0)
        self.assertGreater(outcome.blocks_read, 10_000)

    def test_a_wrong_result_is_noticed(self):
        damaged = soak.SETUP + "UPDATE accounts SET balance = 1 WHERE id = 1;"
        with mock.patch.object(soak, "SETUP", damaged):
            self.assertRaisesRegex(
                ForkError, "wrong result", soak.soak, BINDIR, self.scratch, 5, seed=1
            )

    def test_growth_is_noticed(self):
        steady = [soak.Footprint(1000 + n % 7, 10 + n % 3) for n in range(100)]
        self.assertIsNone(soak.growth("a process", steady))
        leaking = [soak.Footprint(1000 + 100 * n, 10) for n in range(100)]
        self.assertIn("memory", soak.growth("a process", leaking))
        leaking = [soak.Footprint(1000, 10 + n) for n in range(100)]
        self.assertIn("descriptors", soak.growth("a process", leaking))
