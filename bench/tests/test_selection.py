"""Which cases the words on the command line choose."""

import unittest

from iobench.cli import select_scenarios
from iobench.model import Cache, Case, Dataset, Scenario
from pgfork.project import ForkError

CASES = [Case(name, Dataset("", 1), Cache.COLD, []) for name in ("scan", "scan, direct", "join")]


def chosen(*words):
    [scenario] = select_scenarios({"reads": Scenario("reads", "", CASES)}, list(words))
    return [case.name for case in scenario.cases]


class Selection(unittest.TestCase):
    def test_cases_are_chosen_by_what_their_names_have_or_lack(self):
        self.assertEqual(chosen("reads"), ["scan", "scan, direct", "join"])
        self.assertEqual(chosen("reads:scan"), ["scan", "scan, direct"])
        self.assertEqual(chosen("reads:^direct"), ["scan", "join"])
        self.assertEqual(chosen("reads:^scan", "reads:direct"), ["scan, direct", "join"])

    def test_a_word_that_leaves_nothing_is_refused(self):
        with self.assertRaisesRegex(ForkError, 'no case of reads has "copy"'):
            chosen("reads:copy")
        with self.assertRaisesRegex(ForkError, 'no case of reads lacks "n"'):
            chosen("reads:^n")
