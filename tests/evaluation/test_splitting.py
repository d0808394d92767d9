import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import (
    LeaveOneGroupOut,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from qmodels import InputError, compare
from qmodels.evaluation import Backtest
from qmodels.evaluation.harness.cross_validation import Plan
from qmodels.evaluation.harness.series import time_series_warning

DAYS = np.random.default_rng(0).permutation(120) // 2
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")
X, Y = np.random.default_rng(1).normal(size=(120, 1)), np.random.default_rng(2).normal(size=120)


def spans(cv, time=DAYS, **options):
    """The first and last day of each fold's training rows, and of its test rows."""
    folds = Plan.check(X, Y, [], cv=cv, time=time, **options).folds
    return [tuple(end(DAYS[rows]) for rows in fold for end in (min, max)) for fold in folds]


@pytest.mark.parametrize(
    ("cv", "expected"),
    [
        (2, [(0, 19, 20, 39), (0, 39, 40, 59)]),
        (Backtest(2), [(0, 19, 20, 39), (0, 39, 40, 59)]),
        (Backtest(2, window=10), [(10, 19, 20, 39), (30, 39, 40, 59)]),
        (Backtest(2, window="10D", gap="3D"), [(7, 16, 20, 39), (27, 36, 40, 59)]),
        (Backtest(2, gap=25), [(0, 14, 40, 59)]),
        (Backtest(1, refit_every="14D"), [(0, 29, 30, 43), (0, 43, 44, 57), (0, 57, 58, 59)]),
    ],
)
def test_a_backtest_has_the_windows_gaps_and_refits_asked_for(cv, expected):
    assert spans(cv, DATES) == expected


def test_a_backtest_agrees_with_time_series_split_which_gets_the_rows_in_time_order():
    theirs = TimeSeriesSplit(5, gap=4, max_train_size=30)
    assert spans(Backtest(5, gap=2, window=15)) == spans(theirs)


def test_a_duration_is_measured_on_the_calendar_not_in_rows():
    weekly = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * DAYS, "D")
    assert spans(Backtest(1, gap="15D"), weekly) == [(0, 27, 30, 59)]


def test_refits_keep_groups_apart_too():
    groups = np.arange(120) % 6
    folds = Plan.check(X, Y, [], cv=Backtest(2, refit_every=10), time=DAYS, groups=groups).folds
    assert len(folds) == 4
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert DAYS[train].max() < DAYS[test].min()


def test_every_way_to_fix_a_test_set_gives_the_same_fold():
    is_late = DAYS >= 50
    assert (
        spans(5, test=is_late)
        == spans(5, test=np.flatnonzero(is_late))
        == spans(5, test=pd.Series(is_late))
        == spans(PredefinedSplit(is_late - 1))
        == [(0, 49, 50, 59)]
    )


def test_a_splitter_gets_the_groups():
    assert len(Plan.check(X, Y, [], cv=LeaveOneGroupOut(), groups=DAYS // 10).folds) == 6


def test_testing_rows_again_adds_no_evidence():
    pairs = list(ShuffleSplit(1, test_size=0.5, random_state=0).split(X))
    once, often = (compare(X, Y, ["linear"], quantiles=[0.5], cv=pairs * n) for n in (1, 5))
    pd.testing.assert_frame_equal(once.differences, often.differences)
    pd.testing.assert_frame_equal(once.predictions, often.predictions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": Backtest(), "time": None}, "needs the time"),
        ({"cv": Backtest(window="3D")}, "needs dates"),
        ({"cv": Backtest(window=0)}, "window=0"),
        ({"cv": Backtest(gap=-1)}, "gap=-1"),
        ({"cv": Backtest(refit_every=1.5)}, "whole number of moments"),
        ({"cv": Backtest(refit_every="monthly"), "time": DATES}, "such as '30D'"),
        ({"cv": Backtest(gap=60)}, "No fold has rows"),
        ({"cv": Backtest(), "test": [1]}, "Choose one"),
        ({"cv": StratifiedKFold()}, "StratifiedKFold cannot split"),
        ({"cv": [1, 2]}, "use test="),
        ({"cv": 5, "test": 0.2}, "by True or False"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, message):
    with pytest.raises(InputError, match=message):
        spans(**options)


RNG = np.random.default_rng(0)
NOISE, SIZE, STEP = RNG.normal(size=300), np.sort(RNG.lognormal(size=300)), np.arange(300)
WALK, CALENDAR = RNG.normal(size=300).cumsum(), pd.date_range("2024-01-01", periods=300)
SHUFFLE = RNG.permutation(300)


@pytest.mark.parametrize(
    ("column", "y", "options", "sign"),
    [
        (CALENDAR, NOISE, {}, "in order of the dates in 'x'"),
        (CALENDAR[SHUFFLE], WALK[SHUFFLE], {}, "moves with the dates in 'x'"),
        (np.roll(NOISE, 7), NOISE, {}, "'x' is the target of an earlier row"),
        (NOISE, WALK, {}, "close to that of the row before"),
        (STEP, STEP / 100 + NOISE, {}, "close to that of the row before"),
        (STEP, NOISE, {}, None),
        (CALENDAR[SHUFFLE], NOISE, {}, None),
        (SIZE, 5 * SIZE + NOISE, {}, None),
        (NOISE, np.sort(WALK), {}, None),
        (NOISE, WALK, {"time": STEP}, None),
        (NOISE, WALK, {"groups": STEP // 30}, None),
        (CALENDAR, WALK, {"cv": TimeSeriesSplit()}, None),
    ],
)
def test_a_time_series_is_told_from_a_table_that_is_only_sorted(column, y, options, sign):
    plan = Plan.check(pd.DataFrame({"x": column}), y, [], **options)
    warning = time_series_warning(plan.data, plan.folds)
    assert warning is None if sign is None else sign in warning


def test_alike_neighbours_alone_are_not_called_a_time_series():
    plan = Plan.check(pd.DataFrame({"x": NOISE}), WALK, [])
    warning = time_series_warning(plan.data, plan.folds)
    assert "time series" not in warning
    assert all(remedy in warning for remedy in ("time=", "groups=", "only sorted"))
