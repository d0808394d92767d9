import numpy as np
import pandas as pd
import pytest

from qmodels import InputError
from qmodels.data.columns import CategoryColumn, DateColumn, EmptyColumn, NumberColumn, learn_column


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1, 2.5, None], NumberColumn),
        ([True, False], NumberColumn),
        (pd.to_timedelta([1, 2], "h"), NumberColumn),
        ([None, None], EmptyColumn),
        (["a", 1, None], CategoryColumn),
        (pd.Categorical([1, 2]), CategoryColumn),
        (["2024-01-31", "soon"], CategoryColumn),
        (["2024-01-31", None, "2024-02-01 10:00"], DateColumn),
        (pd.period_range("2024-01", periods=2, freq="M"), DateColumn),
    ],
)
def test_kind_of_column(cells, kind):
    assert type(learn_column("x", pd.Series(cells))) is kind


def test_missing_is_a_category_and_unseen_is_not():
    column = learn_column("x", pd.Series(["b", None, "a"]))
    assert column.categories == ("(missing)", "a", "b")
    np.testing.assert_array_equal(column.read(pd.Series(["b", "z", None])), [[2, np.nan, 0]])


def test_whole_codes_match_after_turning_into_floats():
    column = learn_column("x", pd.Series([7, 9], dtype="category"))
    np.testing.assert_array_equal(column.read(pd.Series([9.0, np.nan])), [[1, np.nan]])


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [(72, "h", ("hour",)), (30, "D", ("weekday",)), (36, "MS", ("month",)), (3, "D", ())],
)
def test_dates_get_the_cycles_that_they_repeat(periods, step, parts):
    dates = pd.Series(pd.date_range("2020-01-01", periods=periods, freq=step))
    assert learn_column("x", dates).parts == parts


def test_the_same_moment_reads_alike_in_any_zone():
    dates = pd.Series(pd.date_range("2020-01-01", periods=72, freq="h", tz="Europe/Paris"))
    column = learn_column("x", dates)
    np.testing.assert_array_equal(
        column.read(dates.dt.tz_convert("Asia/Tokyo")), column.read(dates)
    )


def test_text_among_numbers_is_quoted():
    with pytest.raises(InputError, match=r"Column 'price' .* 'n/a'"):
        NumberColumn("price").read(pd.Series(["1.5", "n/a"]))
