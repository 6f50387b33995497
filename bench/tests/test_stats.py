import unittest

from iobench.stats import Ratio, median_interval, paired_ratio, percentile


def ratio(low, median, high, rounds=31):
    return Ratio(median, low, high, 0.95, rounds)


class Statistics(unittest.TestCase):
    def test_percentiles_are_nearest_rank(self):
        values = list(range(1, 201))
        self.assertEqual(
            [percentile(values, share) for share in (0, 0.5, 0.99, 1)], [1, 100, 198, 200]
        )

    def test_intervals_are_the_sign_test(self):
        # Worked by hand from the binomial coefficients.
        self.assertEqual(median_interval(1), (0, 0))
        self.assertEqual(median_interval(5), (0, 1 - 2 / 32))
        self.assertEqual(median_interval(6), (0, 1 - 2 / 64))
        self.assertEqual(median_interval(9), (1, 1 - 2 * 10 / 512))
        self.assertEqual(median_interval(12), (2, 1 - 2 * 79 / 4096))

    def test_pairing_cancels_drift(self):
        drift = dict(enumerate([1, 10, 100, 3, 30, 7]))
        found = paired_ratio({n: 2 * value for n, value in drift.items()}, drift)
        self.assertAlmostEqual(found.median, 2)
        self.assertEqual((found.low, found.high), (2, 2))

    def test_an_outlier_moves_neither_median_nor_interval(self):
        subject = dict(enumerate([0.01, 2, 3, 4, 5, 6, 7, 8, 1000]))
        found = paired_ratio(subject, dict.fromkeys(subject, 1))
        self.assertAlmostEqual(found.median, 5)
        self.assertEqual((found.low, found.high), (2, 8))

    def test_swapping_sides_inverts_the_median(self):
        a, b = {0: 1, 1: 4}, {0: 1, 1: 1}
        self.assertAlmostEqual(paired_ratio(a, b).median * paired_ratio(b, a).median, 1)

    def test_only_shared_rounds_count(self):
        self.assertEqual(paired_ratio({0: 2, 1: 9}, {0: 1, 2: 1}).rounds, 1)
        self.assertIsNone(paired_ratio({0: 1}, {1: 1}))

    def test_a_difference_has_to_clear_the_control(self):
        control = ratio(0.9, 1.0, 1.05)
        self.assertEqual(ratio(1.08, 1.1, 1.2).direction(control), 0)
        self.assertEqual(ratio(1.1, 1.2, 1.3).direction(control), 1)
        self.assertEqual(ratio(0.7, 0.8, 0.9).direction(control), -1)
        self.assertEqual(ratio(0.9, 1.5, 2.0).direction(control), 0)
        self.assertEqual(ratio(1.5, 1.5, 1.5, rounds=2).direction(control), 0)
        self.assertEqual(ratio(1.5, 1.6, 1.7).direction(None), 0)

    def test_a_difference_too_small_to_print_is_none(self):
        steady = ratio(0.9999, 1.0, 1.0001)
        self.assertEqual(ratio(0.997, 0.998, 0.999).direction(steady), 0)
        self.assertEqual(ratio(1.001, 1.002, 1.003).direction(steady), 0)
        self.assertEqual(ratio(0.97, 0.98, 0.99).direction(steady), -1)
