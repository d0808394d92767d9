import numpy as np
import pytest

from qmodels import Rows, make_folds

GROUPS = np.arange(600) % 40
TIME = np.random.default_rng(0).integers(50, size=600)


def folds_of(n_rows=600, **structure):
    return make_folds(
        Rows.check(n_rows, np.zeros(n_rows), **structure), 5, np.random.default_rng(0)
    )


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_every_row_is_tested_once_against_all_the_others(groups):
    folds = folds_of(groups=groups)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(600))
    assert all(sorted([*fold.train, *fold.test]) == list(range(600)) for fold in folds)


@pytest.mark.parametrize("time", [None, TIME])
def test_groups_stay_whole(time):
    folds = folds_of(groups=GROUPS, time=time)
    assert [set(GROUPS[train]) & set(GROUPS[test]) for train, test in folds] == [set()] * 5


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_training_rows_are_strictly_earlier(groups):
    folds = folds_of(groups=groups, time=TIME)
    assert [TIME[train].max() < TIME[test].min() for train, test in folds] == [True] * 5


def test_few_rows_give_few_folds():
    assert [len(folds_of(n_rows)) for n_rows in (1, 2, 3)] == [0, 2, 3]
