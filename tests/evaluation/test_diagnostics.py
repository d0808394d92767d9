import numpy as np
import pytest
from scipy import stats

from qmodels.evaluation.diagnostics import coverage_by_interval, coverage_by_prediction, equal_bins
from qmodels.evaluation.forecast import Forecast

LEVELS = np.array([0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975])
Z = stats.norm.ppf(LEVELS)


@pytest.fixture
def widening():
    """A feature, and a target whose spread grows with it."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 10, 10_000)
    return x[:, None], 2 * x + rng.normal(0, x)


def test_the_true_quantiles_cover_as_they_should(widening):
    x, y = widening
    table = coverage_by_interval(Forecast.check(y, 2 * x + x * Z, LEVELS))
    assert table["nominal"].tolist() == [0.5, 0.9, 0.95]
    assert table["coverage_error"].max() < 0.015
    assert table["width"][1] == pytest.approx(2 * 1.644854 * x.mean())


def test_ties_on_a_bound_do_not_look_like_miscalibration():
    y = np.random.default_rng(0).poisson(0.4, 5000)
    forecast = Forecast.check(y, np.tile(stats.poisson.ppf(LEVELS, 0.4), (len(y), 1)), LEVELS)
    table = coverage_by_interval(forecast)
    assert table["coverage"][0] > 0.9
    assert table["tie_aware_coverage"].tolist() == [0.5, 0.9, 0.95]


def test_bins_expose_a_constant_width_that_is_right_on_average(widening):
    x, y = widening
    residuals = np.quantile(y - 2 * x[:, 0], LEVELS)
    table = coverage_by_prediction(Forecast.check(y, 2 * x + residuals, LEVELS))
    assert table["rows"].tolist() == [1000] * 10
    assert table["low"].iloc[0] > 0.9 > table["high"].iloc[-1]


def test_error_bars_are_wilsons(widening):
    x, y = widening
    first = coverage_by_prediction(Forecast.check(y, 2 * x + x * Z, LEVELS)).iloc[0]
    expected = stats.binomtest(round(first["coverage"] * 1000), 1000).proportion_ci(method="wilson")
    assert (first["low"], first["high"]) == pytest.approx(expected)


def test_copies_within_a_group_do_not_shrink_the_error_bars():
    y = np.random.default_rng(0).normal(size=200)
    alone = Forecast.check(y, np.tile(Z, (200, 1)), LEVELS)
    copies = alone._replace(rows=alone.rows._replace(groups=np.arange(200)))
    copies = copies.take(np.arange(200).repeat(10))
    bars = [coverage_by_prediction(forecast)["low"].item() for forecast in (alone, copies)]
    assert bars[1] == pytest.approx(bars[0], abs=0.001)


def test_levels_that_form_no_interval_give_empty_tables():
    forecast = Forecast.check([1, 2], [1, 2], [0.9])
    assert coverage_by_interval(forecast).empty
    assert coverage_by_prediction(forecast).empty


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([4, 3, 2, 1], [1, 1, 0, 0]),
        ([0, 0, 0, 1], [0, 0, 0, 1]),
        ([0, 1, 1, 1], [0, 1, 1, 1]),
        ([5, 5, 5, 5], [0, 0, 0, 0]),
    ],
)
def test_bins_never_part_equal_values(values, expected):
    assert equal_bins(np.array(values), 2).tolist() == expected
