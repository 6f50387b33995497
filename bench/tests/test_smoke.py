"""Run the real thing, tiny, on the binaries that "meson test" installs."""

import os
import subprocess
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from iobench.contenders import Contender
from iobench.data import DataStore
from iobench.measure import Bench
from iobench.model import Cache, Case, Load
from iobench.results import Results
from iobench.tables import RangeTable
from pgfork.cluster import Scratch
from pgfork.janitor import Janitor
from pgfork.project import ForkError

PREFIX = Path(os.environ.get("FORK_TEST_BINDIR", "")).parent
RUN = Path(__file__).parents[1] / "run"


@unittest.skipUnless("FORK_TEST_BINDIR" in os.environ, "run through meson test")
class Smoke(unittest.TestCase):
    def test_every_scenario_runs_or_says_why_not(self):
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            done = subprocess.run(
                [
                    RUN,
                    "--smoke",
                    "--no-page",
                    "--fork",
                    PREFIX,
                    "--stock",
                    PREFIX,
                    "--against=",
                    "--contender=absent=/nonexistent",
                    "--storage",
                    directory,
                    "--output",
                    directory,
                ],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            self.assertCountEqual(
                os.listdir(directory), ["overview.txt", "results.json", "summary.txt"]
            )
            results = Results.load(directory / "results.json")

        self.assertIn("/nonexistent", results.skipped["absent"])
        self.assertEqual({case.scenario for case in results.cases}, set(results.scenarios))
        for case in results.cases:
            if case.setup["device"]:
                self.assertIn("needs root", case.skipped["fork"])
            elif case.setup["cache"] != Cache.COLD.value:
                self.assertEqual(len(case.runs), 2, case.name)

    def test_wrong_plans_results_and_cache_states_fail(self):
        table = RangeTable("t", 2000)
        load = table.scans("bitmap", 500)
        case = Case("c", table.dataset, Cache.PAGE_CACHE, [load], settings=table.settings)
        fork = Contender("fork", PREFIX)
        with Janitor() as janitor:
            store = DataStore(Scratch(Path(tempfile.gettempdir()), janitor), None)
            bench = Bench(store, PREFIX / "bin/pgbench", 0.2, {"fork": store.vet(fork)})
            self.assertGreater(bench.run(case, fork, 0).blocks_read, 300)

            with self.assertRaisesRegex(ForkError, 'has no "Bitmap Heap Scan"'):
                bench.check_plans(
                    replace(case, loads=[replace(load, settings={"enable_bitmapscan": "off"})]),
                    fork,
                )
            with self.assertRaisesRegex(ForkError, "wrong query result"):
                wrong = replace(load, script=load.script.replace("count(b)", "count(b) - 1"))
                bench.run(replace(case, loads=[wrong]), fork, 0)
            with self.assertRaisesRegex(ForkError, "was not in shared buffers"):
                bench.run(replace(case, cache=Cache.SHARED_BUFFERS), fork, 0)

    def test_time_spent_connecting_is_not_taken_from_the_run(self):
        table = RangeTable("t", 200)
        load = Load("naps", "SELECT pg_sleep(0.01);", None, 2, settings={"post_auth_delay": "1"})
        case = Case("c", table.dataset, Cache.SHARED_BUFFERS, [load])
        fork = Contender("fork", PREFIX)
        with Janitor() as janitor:
            store = DataStore(Scratch(Path(tempfile.gettempdir()), janitor), None)
            bench = Bench(store, PREFIX / "bin/pgbench", 0.2, {"fork": store.vet(fork)})
            self.assertGreater(bench.run(case, fork, 0).loads["naps"].transactions, 0)
