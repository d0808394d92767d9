import tracemalloc
from fractions import Fraction
from math import ceil

import numpy as np
import pytest

from qmodels import Rows
from qmodels.combine.ranks import Ranking, Votes, fewest_scores, level_coverage
from qmodels.model.levels import interval_levels


def votes_of(n_rows, weights=None, groups=None):
    return Votes.share_out(Rows.check(n_rows, np.zeros(n_rows), weights, groups))


def upper_bound(predictions, *held_out):
    return Ranking.sort(*held_out).upper_bound(predictions)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_whole_percentage_is_read_as_its_exact_fraction(dtype):
    for percent in range(1, 100):
        for level in interval_levels(dtype(percent / 100)):
            assert level_coverage(level, symmetric=True) == Fraction(percent, 100)


def test_a_tiny_tail_is_not_rounded_away():
    assert level_coverage(1e-9, symmetric=False) == 1 - Fraction(1, 10**9)


def test_fewest_scores_is_the_first_count_that_suffices():
    for percent in range(1, 100):
        coverage = Fraction(percent, 100)
        first = next(n for n in range(1, 200) if votes_of(n).suffice(coverage))
        assert fewest_scores(coverage) == first


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("n_members", [1, 2, 7])
def test_the_bound_is_the_rank_among_all_pairs(n_members, decimals, scale):
    rng = np.random.default_rng(0)
    predictions = scale * rng.normal(0, 3, (n_members, 200)).round(decimals)
    scores, members = scale * rng.normal(size=59).round(decimals), np.arange(59) % n_members
    pairs = np.sort(predictions[members].T + scores)
    for coverage in (Fraction(1, 60), Fraction(1, 2), Fraction(9, 10), Fraction(59, 60)):
        bound = upper_bound(predictions, scores, members, votes_of(59), coverage)
        expected = pairs[:, ceil(60 * coverage) - 1]
        np.testing.assert_allclose(bound, expected, rtol=0, atol=1e-14 * scale)


@pytest.mark.parametrize("n_members", [1, 3])
def test_copying_rows_within_their_group_changes_nothing(n_members):
    rng = np.random.default_rng(0)
    predictions, scores = rng.normal(size=(n_members, 20)), rng.normal(size=29)
    members, groups = np.arange(29) % n_members, np.repeat(np.arange(29), rng.integers(1, 8, 29))
    once = upper_bound(predictions, scores, members, votes_of(29), Fraction(9, 10))
    votes = votes_of(len(groups), groups=groups)
    copied = upper_bound(predictions, scores[groups], members[groups], votes, Fraction(9, 10))
    np.testing.assert_array_equal(copied, once)


def test_cv_plus_never_holds_a_table_of_pairs():
    rng, n = np.random.default_rng(0), 20_000
    predictions, scores, members = rng.normal(size=(5, n)), rng.normal(size=n), np.arange(n) % 5
    tracemalloc.start()
    bound = upper_bound(predictions, scores, members, votes_of(n), Fraction(9, 10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # One byte for each pair would be 400e6.
    assert bound[-1] == np.sort(predictions[members, -1] + scores)[18_000]
