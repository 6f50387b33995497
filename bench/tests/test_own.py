"""A user's own data and statements."""

import gzip
import os
import subprocess
import tempfile
import unittest
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from iobench import analysis
from iobench.own import statement_loads
from iobench.results import Results
from pgfork.cluster import Cluster, Scratch
from pgfork.janitor import Janitor
from pgfork.process import capture
from pgfork.project import ForkError

from .test_reports import known_results
from .test_smoke import PREFIX, RUN

AS_TYPED = """\ufeff\\timing on\r
SET work_mem = '8MB';\r
-- first: é\r
select ';', $$a;b$$, 'C:\\' -- not the end;\r
  from t ;; -- about the last one\r
BEGIN;\r
/* ; */\r
select a[1:n] from t \\gx\r
TABLE t\r
-- the end"""

STATEMENTS = """
SELECT n, '100% :n' FROM t WHERE n <= 20 ORDER BY n;
SELECT 1 / (n - 7) FROM t;
SELECT random();
DELETE FROM t WHERE n > 10 RETURNING n;
"""


class Files(unittest.TestCase):
    def loads(self, content):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "q.sql")
            path.write_bytes(content)
            return statement_loads(path)

    def test_a_file_as_people_save_it(self):
        loads = self.loads(AS_TYPED.encode())
        self.assertEqual(
            [load.script for load in loads],
            [
                "select ';', $$a;b$$, 'C:\\' -- not the end;\n  from t",
                "select a[1:n] from t",
                "TABLE t",
            ],
        )
        self.assertEqual([loads[0].name, loads[2].name], ["q.sql:4 first: é", "q.sql:9 TABLE t"])
        self.assertEqual(loads[2].preamble, ("SET work_mem = '8MB'",))

    def test_an_open_parenthesis_spoils_only_its_statement(self):
        self.assertEqual(len(self.loads(b"SELECT (1;\nSELECT 2;")), 2)

    def test_what_cannot_be_read_says_why(self):
        for content, cause in (
            (b"SELECT 1;\nSELECT 'a;", "q.sql:2: unterminated quoted string"),
            ("SELECT 1".encode("utf-16"), "not in UTF-8"),
            ("SELECT 1".encode("utf-16-le"), "not in UTF-8"),
            (b"-- nothing", "no statement"),
        ):
            self.assertRaisesRegex(ForkError, cause, self.loads, content)


class Rows(unittest.TestCase):
    def case(self, rows_of):
        case = known_results().cases[0]
        for run in case.runs:
            run.loads["scans"].rows = run.loads["scans"].order = rows_of(run)
        return case

    def test_a_difference_from_stock_is_a_failure(self):
        self.assertFalse(analysis.has_failed(self.case(lambda run: "a")))
        self.assertTrue(analysis.has_failed(self.case(lambda run: run.contender[:4])))

    def test_even_in_one_run(self):
        odd = self.case(lambda run: str(run.contender == "fork" and run.round == 3))
        self.assertTrue(analysis.has_failed(odd))

    def test_but_not_if_stock_differs_from_itself(self):
        self.assertFalse(analysis.has_failed(self.case(lambda run: str(run.round))))


@unittest.skipUnless("FORK_TEST_BINDIR" in os.environ, "run through meson test")
class Runs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        scratch = Scratch(Path(tempfile.gettempdir()), stack.enter_context(Janitor()))
        cls.path = scratch.path
        cls.cluster = Cluster(PREFIX / "bin", cls.path / "data", scratch)
        cls.cluster.create()
        (cls.path / "space").mkdir()
        with cls.cluster.running({}):
            cls.cluster.sql(f"""
                CREATE TABLESPACE space LOCATION '{cls.path}/space';
                CREATE DATABASE shop;
                ALTER SYSTEM SET archive_mode = on;
                ALTER SYSTEM SET archive_command = 'touch {cls.path}/space/archived';
            """)
            shop = replace(cls.cluster, database="shop")
            shop.sql("CREATE TABLE t TABLESPACE space AS SELECT generate_series(1, 9999) n")
            dump = [PREFIX / "bin/pg_dump", "--no-tablespaces"]
            (cls.path / "dump").write_bytes(capture([*dump, "-Fc"], env=shop.environment))
            plain = capture([*dump, "--create"], env=shop.environment)
            (cls.path / "dump.sql.gz").write_bytes(gzip.compress(plain))
        with open(cls.cluster.data / "postgresql.conf", "a") as file:
            print(f"data_directory = '{cls.cluster.data}'", file=file)
        (cls.path / "all.sql").write_text(STATEMENTS)
        (cls.path / "one.sql").write_text("SELECT sum(n) FROM t")
        (cls.path / "script").write_text("\\set n random(1, 9)\nUPDATE t SET n = n WHERE n = :n;\n")

    def bench(self, *arguments):
        output = Path(tempfile.mkdtemp(dir=self.path))
        places = ["--fork", PREFIX, "--stock", PREFIX, "--storage", output, "--output", output]
        done = subprocess.run(
            [RUN, "--smoke", "--no-page", *places, *arguments],
            cwd=self.path,
            capture_output=True,
            text=True,
            check=False,
        )
        saved = output / "results.json"
        return done, Results.load(saved).cases if saved.exists() else []

    def test_a_data_directory_is_only_read_and_a_failure_stops_nothing(self):
        listing = ["find", self.cluster.data, self.path / "space", "-printf", "%p %s %C@\\n"]
        before = capture(listing)
        done, cases = self.bench("--data=data", "--sql=all.sql", "--pgbench=script")
        self.assertEqual(capture(listing), before)

        self.assertEqual((done.returncode, len(cases)), (1, 10), done.stderr)
        verdicts = [(analysis.rows_verdict(case) or "")[:10] for case in cases]
        self.assertEqual(verdicts[::2], ["Rows agree", "", "Rows vary ", "Rows agree", ""])
        self.assertEqual(verdicts[1::2], verdicts[::2])
        self.assertEqual(cases[2].failed["stock-3"], "division by zero")
        self.assertEqual(len(cases[9].runs), 3)
        # The warm run deletes the same rows, so the one before it was rolled back.
        self.assertEqual(*(case.runs[0].loads["statement"].rows for case in cases[6:8]))

    def test_dumps_give_the_same_rows(self):
        found = set()
        for data in ("data", "dump", "dump.sql.gz"):
            done, cases = self.bench("--data", data, "--sql=one.sql", "own:warm")
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            found |= {run.loads["statement"].rows for run in cases[0].runs}
        self.assertEqual(len(found), 1)

    def test_refusals_come_before_any_work(self):
        with open(self.path / "huge.sql", "wb") as file:
            file.truncate(2**42)
        (self.path / "live").mkdir()
        (self.path / "live/postmaster.pid").touch()
        for data, cause in (("huge.sql", "GB free"), ("live", "stop its"), ("absent", "not exist")):
            done, cases = self.bench("--data", data, "--sql=one.sql")
            self.assertEqual((done.returncode, cases), (1, []))
            self.assertIn(cause, done.stderr)
